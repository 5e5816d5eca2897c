from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from continuity.errors import ContinuityError
from continuity.management.base import StoreCommand, add_dry_run, counted, explaining_file_errors
from continuity.store import fences
from continuity.store.maintenance import importing, verification
from continuity.store.maintenance.transfer.opening import open_source
from continuity.store.maintenance.transfer.source import BadFile, Source


class Command(StoreCommand):
    help = "Fill unused identities from an export, or from a MobKit SQLite file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", metavar="PATH", type=Path, help="It is never changed.")
        parser.add_argument(
            "--skip-unsupported",
            action="store_true",
            help="List what cannot be imported of a MobKit file, and import the rest.",
        )
        add_dry_run(parser)

    def handle(
        self, *args: object, path: Path, skip_unsupported: bool, dry_run: bool, **options: object
    ) -> None:
        with explaining_file_errors("read", path), open_source(path, self.now()) as source:
            self._list_unsupported(source, skip_unsupported)
            total, needed = self._validate(source)
            if not dry_run:
                needed = self._write(source, total)
            raises_floor = source.floor > self.database.read(fences.floor)
        self.stdout.write(
            f"{'Would import' if dry_run else 'Imported'} {counted(needed, 'identity')}; "
            f"the store had {total - needed:,} already."
        )
        if raises_floor:
            self.stdout.write(f"Would raise the floor to {source.floor}.")

    def _list_unsupported(self, source: Source, may_skip: bool) -> None:
        for each in source.unsupported():
            (self.warn if may_skip else self.report)(each)
        if self.problems:
            self.warn("With --skip-unsupported, the rest of the file is imported.")

    def _validate(self, source: Source) -> tuple[int, int]:
        for problem in source.problems():
            self.report(problem)
        total = needed = 0
        for identity in self.progress("Checking", source.identities()):
            total += 1
            try:
                needed += self._is_needed(source, identity)
            except (BadFile, importing.Conflict) as problem:
                self.report(str(problem))
        try:
            self.database.read(partial(importing.check_floor, floor=source.floor))
        except importing.Conflict as conflict:
            self.report(str(conflict))
        if self.problems:
            raise CommandError(
                f"Found {counted(self.problems, 'problem')}, so nothing was imported."
            )
        return total, needed

    def _is_needed(self, source: Source, identity: Any) -> bool:
        bundle = source.bundle(identity)
        # Read only so that a bad row raises now.
        deque(bundle.events(), maxlen=0)
        is_damaged = source.is_known_to_be_damaged(identity)
        tell = self.warn if is_damaged else self.report
        for finding in verification.in_bundle(bundle):
            tell(finding)
        needed = self.database.read(partial(importing.is_needed, new=bundle), at_one_moment=True)
        if needed:
            self.database.read(partial(importing.check_fits, new=bundle))
        elif not is_damaged and verification.in_store(self.database, bundle.identity):
            raise importing.Conflict(
                f"{bundle.identity!r}: The store has these versions, but cannot read them all. "
                "An import repairs nothing in place: see continuity_verify."
            )
        return needed

    def _write(self, source: Source, total: int) -> int:
        written = 0
        try:
            for identity in self.progress("Importing", source.identities(), total):
                new = source.bundle(identity)
                written += self.database.write(
                    partial(importing.write, new=new, source=source.format_name)
                )
            if source.floor > self.database.read(fences.floor):
                self.database.write(partial(importing.raise_floor, floor=source.floor))
                self.stdout.write(f"Raised the floor to {source.floor}.")
        except (importing.Conflict, ContinuityError) as error:
            raise CommandError(
                f"{error} Stopped after {counted(written, 'identity')}. A second run skips them."
            ) from error
        return written
