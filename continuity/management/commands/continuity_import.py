from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from continuity.errors import ContinuityError, Corruption
from continuity.management.base import StoreCommand, add_dry_run, counted, explaining_file_errors
from continuity.store.leases import fences, floor
from continuity.store.maintenance import importing, verification
from continuity.store.maintenance.transfer import margin
from continuity.store.maintenance.transfer.opening import open_source
from continuity.store.maintenance.transfer.source import BadFile, Source
from continuity.store.messages import reply_upkeep
from continuity.store.storage import encryption


class Command(StoreCommand):
    help = "Fill unused identities from an export, or from a MobKit SQLite file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", metavar="PATH", type=Path, help="It is never changed.")
        parser.add_argument(
            "--skip-unsupported",
            action="store_true",
            help="List what cannot be imported of a MobKit file, and import the rest.",
        )
        parser.add_argument(
            "--cancel-missing",
            action="store_true",
            help="Reply 'cancelled' for asked messages that neither the file nor the store has.",
        )
        add_dry_run(parser)

    def handle(
        self,
        *args: object,
        path: Path,
        skip_unsupported: bool,
        cancel_missing: bool,
        dry_run: bool,
        **options: object,
    ) -> None:
        self.database.read(encryption.check_keys)
        with explaining_file_errors("read", path), open_source(path, self.now()) as source:
            self._list_unsupported(source, skip_unsupported)
            total, needed = self._validate(source, cancel_missing)
            lowest = source.needed_floor if total and not needed else self._floor_for(source)
            raises_floor = lowest > self.database.read(fences.floor)
            if not dry_run:
                # First, because a second run no longer finds the store empty.
                if raises_floor:
                    floor.raise_past(self.database, lowest - 1)
                    self.stdout.write(f"Raised the floor to {lowest}.")
                needed = self._write(source, total)
        self.stdout.write(
            f"{'Would import' if dry_run else 'Imported'} {counted(needed, 'identity')}; "
            f"the store had {total - needed:,} already."
        )
        if raises_floor and dry_run:
            self.stdout.write(f"Would raise the floor to {lowest}.")

    def _floor_for(self, source: Source) -> int:
        """Only the floor can invalidate the tokens of identities that are newer than the export."""
        wanted = source.floor + margin.MARGIN
        if not source.is_whole_store or wanted <= self.database.read(fences.floor):
            return source.needed_floor
        if obstacle := self._obstacle_to_floor(source):
            self.warn(
                f"The floor gets no margin, because {obstacle}. If the old store was in use after "
                "the export, run continuity_raise_floor."
            )
            return source.floor
        return wanted

    def _obstacle_to_floor(self, source: Source) -> str | None:
        if not self.database.read(importing.is_empty):
            return "this store is not empty"
        for identity in source.identities():
            if margin.has_outside_tokens(source.bundle(identity), source.floor):
                return f"{identity!r} has tokens from an outside provider"
        return None

    def _list_unsupported(self, source: Source, may_skip: bool) -> None:
        for each in source.unsupported():
            (self.warn if may_skip else self.report)(each)
        if self.problems:
            self.warn("With --skip-unsupported, the rest of the file is imported.")

    def _check_asks(self, source: Source, may_cancel: bool) -> None:
        """A message that is missing here may still run elsewhere, so the operator decides."""
        missing = 0
        for ask in source.asks_beyond():
            try:
                if not self.database.read(partial(reply_upkeep.can_be_answered, ask=ask)):
                    missing += 1
                    said = f"{ask}, which is in neither the file nor the store."
                    (self.warn if may_cancel else self.report)(said)
            except Corruption as error:
                self.report(f"{ask}. {error}")
        if missing and not may_cancel:
            self.warn(
                "Import the asked identities first, or from the same file. With --cancel-missing, "
                "each of these replies says that its message was cancelled."
            )

    def _validate(self, source: Source, cancel_missing: bool) -> tuple[int, int]:
        for problem in source.problems():
            self.report(problem)
        total = needed = 0
        for identity in self.progress("Checking", source.identities()):
            total += 1
            try:
                needed += self._is_needed(source, identity)
            except (BadFile, importing.Conflict) as problem:
                self.report(str(problem))
        if not self.problems:
            self._check_asks(source, cancel_missing)
        try:
            self.database.read(partial(importing.check_floor, floor=source.needed_floor))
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
        report = self.warn if is_damaged else self.report
        for finding in verification.in_bundle(bundle):
            report(finding)
        fence = margin.fence_for(bundle, source.floor)
        is_needed = partial(importing.is_needed, new=bundle, fence=fence)
        needed = self.database.read(is_needed, at_one_moment=True)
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
                fence = margin.fence_for(new, source.floor)
                written += self.database.write(
                    partial(importing.write, new=new, fence=fence, source=source.format_name)
                )
            for identity in source.askers():
                self.database.write(partial(importing.attach_asks, new=source.bundle(identity)))
            self.database.write(
                lambda txn: importing.start_messages(txn, source.identities_with_inbox())
            )
        except (importing.Conflict, ContinuityError) as error:
            raise CommandError(
                f"{error} Stopped after {counted(written, 'identity')}. A second run skips them, "
                "and starts their messages."
            ) from error
        return written
