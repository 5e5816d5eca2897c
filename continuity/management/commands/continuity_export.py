import sqlite3
from collections import deque
from functools import partial
from pathlib import Path

from django.core.management.base import CommandError, CommandParser
from django.db.models import Exists, OuterRef, Q

from continuity.conf import config
from continuity.management.base import StoreCommand, add_prefix, counted, explaining_file_errors
from continuity.models import AwaitedReply, InboxMessage
from continuity.protocol import validation
from continuity.store import listing
from continuity.store.maintenance import bundles, verification
from continuity.store.maintenance.transfer import exporting, sqlite_copy
from continuity.store.maintenance.transfer.destination import new_file
from continuity.store.maintenance.transfer.export_reader import ExportFile
from continuity.store.maintenance.transfer.export_writer import ExportWriter
from continuity.store.maintenance.transfer.source import BadFile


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
        parser.add_argument(
            "--decrypt", action="store_true", help="Write an encrypted store's data in the clear."
        )

    def handle(
        self,
        *args: object,
        path: Path,
        prefix: str,
        allow_damage: bool,
        decrypt: bool,
        **options: object,
    ) -> None:
        if self.database.open_transaction():
            raise CommandError("An export needs a transaction of its own. Run it outside atomic().")
        key_id = None if decrypt else self.database.read(exporting.key_id)
        with (
            explaining_file_errors("write", path),
            new_file(path) as file,
            sqlite_copy.without_blocking_writers(self.database, path.parent),
        ):
            self._warn_of_live_leases(prefix)
            if prefix:
                self._warn_of_split_replies(prefix)
            exported = self._fill(file, prefix, key_id)
            if self.problems and not allow_damage:
                raise CommandError(
                    f"Found {counted(self.problems, 'problem')}, so nothing was written. "
                    "--allow-damage exports the store as it is."
                )
        self.stdout.write(f"Exported {counted(exported, 'identity')} to {str(path)!r}.")
        if key_id:
            self.stdout.write(f"It is encrypted with the key {key_id}. Keep that key to import it.")
        elif config().encryption_keys:
            self.stdout.write("The data in it is decrypted. Protect it as you do the keys.")

    def _fill(self, file: sqlite3.Connection, prefix: str, key_id: str | None) -> int:
        writer, total = ExportWriter(file, key_id), bundles.count(self.database, prefix)
        progress = partial(self.progress, "Exporting", total=total)
        copy = partial(exporting.copy, writer=writer, prefix=prefix, progress=progress)
        self.database.read(copy, at_one_moment=True)
        for orphan in verification.orphans(self.database, prefix):
            self.report(orphan)
        # Checking the file, not the store, keeps the transaction short and tests the file too.
        written, done = ExportFile(file, validation.MAX_NUMBER, validation.MAX_NUMBER), 0
        for identity in self.progress("Checking", written.identities(), total):
            bundle = written.bundle(identity)
            try:
                deque(bundle.events(), maxlen=0)
            except BadFile as error:
                # An import would refuse the whole file.
                self.report(str(error))
                writer.drop_events(identity)
            if findings := list(verification.in_bundle(bundle)):
                # The file omits what could not be decrypted. Only the store can give the reason.
                self.report(*(verification.in_store(self.database, identity) or findings))
                writer.mark_damaged(identity)
            done += 1
        for problem in written.problems():
            raise CommandError(f"{problem} An import would refuse that, so nothing was written.")
        return done

    def _warn_of_split_replies(self, prefix: str) -> None:
        inside = Q(identity__has_prefix=prefix)
        asked_inside = Q(Exists(InboxMessage.objects.filter(inside, pk=OuterRef("message"))))
        if count := self.count(AwaitedReply.objects.filter(inside, ~asked_inside)):
            self.warn(
                f"Its identities await the end of {counted(count, 'message')} outside the prefix. "
                "An import needs those in the store already, or --cancel-missing."
            )
        if count := self.count(AwaitedReply.objects.filter(~inside, asked_inside)):
            self.warn(
                f"Identities outside the prefix await the end of {counted(count, 'message')} in "
                "it. Another store replies to them only if you import them too."
            )

    def _warn_of_live_leases(self, prefix: str) -> None:
        if live := self.count(listing.LEASES.rows().filter(identity__has_prefix=prefix, live=True)):
            self.warn(
                f"Found {counted(live, 'live lease')}. That is fine for a backup, but to move "
                "the store, stop the workers first: what they write from now on may be left behind."
            )
