from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db.models import Q, QuerySet

from continuity.management import base
from continuity.management.base import StoreCommand, counted
from continuity.protocol import validation
from continuity.store import listing
from continuity.store.maintenance import abandoned, pruning
from continuity.store.maintenance.idle_sweep import IdleSweep
from continuity.store.storage import adapter_tables

LIMITS = (
    "keep",
    "older_than",
    "superseded_older_than",
    "events_older_than",
    "failed_older_than",
    "idle",
)


class Command(StoreCommand):
    help = "Remove old history and, only when asked, sessions, events, failures and idle agents."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--keep",
            type=base.whole_number,
            metavar="N",
            help="Remove all but the newest N earlier versions of each session or thread.",
        )
        for flag, removed in {
            "--older-than": "earlier versions older than AGE, such as 30d, beyond --keep",
            "--superseded-older-than": "sessions last saved before AGE that are no longer bound",
            "--events-older-than": "events older than AGE",
            "--failed-older-than": "messages that failed more than AGE ago",
            "--idle": "identities without messages that nobody has held or written for AGE",
        }.items():
            parser.add_argument(flag, type=base.age, metavar="AGE", help=f"Remove {removed}.")
        base.add_prefix(parser)
        parser.add_argument("--identity", help="Only this one identity.")
        base.add_dry_run(parser)

    def handle(self, *args: object, prefix: str, dry_run: bool, **options: Any) -> None:
        keep, *ages = (options[name] for name in LIMITS)
        if keep is None and all(age is None for age in ages):
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in LIMITS)
            raise CommandError(f"Say what to remove, with at least one of {flags}.")
        self._identities, self._dry_run = Q(identity__has_prefix=prefix), dry_run
        self._now = now = self.now()
        # A real run would have erased these identities, so other options must not count their rows.
        self._as_if_erased: set[str] = set()
        if options["identity"] is not None:
            self._identities &= Q(identity=validation.key(options["identity"], "--identity"))
        versions, sessions, events, failed, idle = (
            None if age is None else now - base.as_timedelta(age, "AGE") for age in ages
        )
        keep = None if keep is None else validation.number(keep, "--keep")
        if not dry_run:
            list(abandoned.remove_hidden(self.database, self._identities))
        removed = []
        if idle:
            erased = self._erase_idle(idle, options["verbosity"] > 1)
            removed.append(counted(erased, "idle identity"))
        not_erased = self.problems
        if sessions:
            removed.append(counted(sum(self._superseded(sessions)), "superseded session"))
        if versions or keep is not None:
            policy = pruning.Policy(keep, versions)
            removed.append(counted(sum(self._history(policy, sessions)), "earlier version"))
            for app in adapter_tables.apps():
                if count := sum(self._adapter_history(app, policy)):
                    removed.append(counted(count, str(app.tables[0].model._meta.verbose_name)))
        if events:
            removed.append(counted(self._events(events), "event"))
        if failed:
            removed.append(counted(self._failed(failed), "failed message"))
        self.stdout.write(f"{'Would remove' if dry_run else 'Removed'} {', '.join(removed)}.")
        left = {"identity": not_erased, "session": self.problems - not_erased}
        if failures := [counted(count, noun) for noun, count in left.items() if count]:
            raise CommandError(f"{' and '.join(failures)} could not be pruned.")

    def _erase_idle(self, since: datetime, is_verbose: bool) -> int:
        if self.database.open_transaction():
            raise CommandError("--idle cannot run inside a transaction, which may miss a write.")
        sweep = IdleSweep(self.database, self._identities, since, self._now, dry_run=self._dry_run)
        erased, self._as_if_erased = 0, sweep.would_erase
        for identity in self.progress("Identities", sweep.candidates()):
            with self.skipping_on_error(identity):
                if sweep.erase(identity):
                    erased += 1
                    if is_verbose:
                        self.stdout.write(repr(identity))
        return erased

    def _history(self, policy: pruning.Policy, superseded: datetime | None) -> Iterator[int]:
        sessions = pruning.sessions_with_history(self._identities)
        if superseded and self._dry_run:
            gone = pruning.superseded_sessions(self._identities, superseded, self._now)
            sessions = sessions.exclude(pk__in=gone.using(self.database.alias).values("pk"))
        for session_id, identity in self._each_session(sessions):
            with self.skipping_on_error(identity):
                yield from pruning.remove_history(
                    self.database, identity, session_id, policy, dry_run=self._dry_run
                )

    def _adapter_history(
        self, app: adapter_tables.AdapterApp, policy: pruning.Policy
    ) -> Iterator[int]:
        records = listing.in_pages(self.database, pruning.kept_by(app, self._identities), "pk")
        for (identity,) in self.progress("Threads", records):
            if identity not in self._as_if_erased:
                with self.skipping_on_error(identity):
                    yield pruning.remove_adapter_history(
                        self.database, app, identity, policy, dry_run=self._dry_run
                    )

    def _superseded(self, before: datetime) -> Iterator[bool]:
        sessions = pruning.superseded_sessions(self._identities, before, self._now)
        for session_id, identity in self._each_session(sessions):
            remove = partial(pruning.remove_superseded, identity, session_id, before)
            with self.skipping_on_error(identity):
                yield self._dry_run or self.database.write(remove)

    def _events(self, before: datetime) -> int:
        rows = pruning.old_events(self._identities, before)
        if self._dry_run:
            chunks = self.database.read(lambda txn: list(txn.chunks(list(self._as_if_erased))))
            erased = sum(self.count(rows.filter(identity__in=chunk)) for chunk in chunks)
            return self.count(rows) - erased
        return sum(self.progress("Batches of events", pruning.remove_events(self.database, rows)))

    def _failed(self, before: datetime) -> int:
        rows = pruning.failed_messages(self._identities, before)
        if self._dry_run:
            return self.count(rows)
        return sum(self.progress("Failed messages", pruning.remove_failed(self.database, rows)))

    def _each_session(self, sessions: QuerySet[Any]) -> Iterator[tuple[Any, ...]]:
        rows = listing.in_pages(self.database, sessions, "pk", "identity")
        listed = self.progress("Sessions", rows, self.count(sessions))
        return (row for row in listed if row[1] not in self._as_if_erased)
