import sqlite3
from functools import partial
from pathlib import Path

from django.core.management.base import CommandError, CommandParser

from continuity.conf import config
from continuity.db.transactions import Transaction
from continuity.management.base import StoreCommand, add_prefix, counted, explaining_file_errors
from continuity.protocol import validation
from continuity.store import fences, listing
from continuity.store.maintenance import bundles, verification
from continuity.store.maintenance.transfer.destination import new_file
from continuity.store.maintenance.transfer.export_reader import ExportFile
from continuity.store.maintenance.transfer.export_writer import ExportWriter


class Command(StoreCommand):
    help = "Write all that the store keeps of its identities to a file for continuity_import."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", metavar="PATH", type=Path, help="A new file.")
        add_prefix(parser)
        parser.add_argument(
            "--allow-damage",
            action="store_true",
            help="Write the file even if versions are damaged. An import keeps the damage.",
        )

    def handle(
        self, *args: object, path: Path, prefix: str, allow_damage: bool, **options: object
    ) -> None:
        self._warn_of_live_leases(prefix)
        with explaining_file_errors("write", path), new_file(path) as file:
            exported = self._fill(file, prefix)
            if self.problems and not allow_damage:
                raise CommandError(
                    f"Found {counted(self.problems, 'problem')}, so nothing was written. "
                    "--allow-damage exports the store as it is."
                )
        self.stdout.write(f"Exported {counted(exported, 'identity')} to {str(path)!r}.")
        if config().encryption_keys:
            self.stdout.write("The snapshots in it are decrypted. Protect it as you do the keys.")

    def _fill(self, file: sqlite3.Connection, prefix: str) -> int:
        def copy(identity: str, transaction: Transaction) -> None:
            writer.add(bundles.read(transaction, identity))

        writer = ExportWriter(file, prefix, 0 if prefix else self.database.read(fences.floor))
        written = ExportFile(file, validation.MAX_NUMBER, validation.MAX_NUMBER)
        for stray in verification.strays(self.database, prefix):
            self.report(stray)
        done = 0
        for identity in self.each_identity("Exporting", prefix):
            self.database.read(partial(copy, identity), at_one_moment=True)
            # Checking the file, not the store, keeps the transaction short and tests the file too.
            if findings := list(verification.in_bundle(written.bundle(identity))):
                # The file omits what could not be decrypted. Only the store can give the reason.
                self.report(*(verification.in_store(self.database, identity) or findings))
                writer.mark_damaged(identity)
            done += 1
        for problem in written.problems():
            raise CommandError(f"{problem} Its owner changed during the export. Export again.")
        return done

    def _warn_of_live_leases(self, prefix: str) -> None:
        if live := self.count(listing.LEASES.rows().filter(identity__has_prefix=prefix, live=True)):
            self.warn(
                f"Found {counted(live, 'live lease')}. That is fine for a backup, but to move "
                "the store, stop the workers first: what they write from now on may be left behind."
            )
