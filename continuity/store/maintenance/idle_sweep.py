"""One run of `--idle`: erases the idle identities, except those that a remaining one needs."""

from collections.abc import Collection, Iterator
from datetime import datetime
from functools import lru_cache, partial

from django.db.models import Q

from continuity.db.transactions import Database, Transaction
from continuity.models import AwaitedReply, CronSchedule, Fence, InboxMessage
from continuity.models.activity import HAS_STATE
from continuity.models.liveness import STANDING
from continuity.models.messages import kept_at
from continuity.store import listing
from continuity.store.leases import fences
from continuity.store.maintenance import companions, expiry


class _StillNeeded(Exception):
    """Rolls an erasure back."""


class IdleSweep:
    def __init__(
        self, database: Database, identities: Q, since: datetime, now: datetime, *, dry_run: bool
    ) -> None:
        self._database = database
        self._since, self._now, self._dry_run = since, now, dry_run
        self._idle = expiry.idle(identities, since, now)
        # Sessions come in order, so consecutive sessions have the same two shared states.
        self._listed_in = lru_cache(maxsize=4)(self._read_listed_in)
        self.would_erase: set[str] = set()
        """In a dry run, the identities that count as erased."""

    def candidates(self) -> Iterator[str]:
        """Companions come last, and a user's state before its app's."""
        postponed = []
        for (identity,) in listing.in_pages(self._database, self._idle, "pk"):
            if companions.dependents_of(identity) is None:
                yield identity
            else:
                postponed.append(identity)
        yield from reversed(postponed)

    def erase(self, identity: str) -> bool:
        if self._has_needed_update(identity):
            return False
        dependents = companions.dependents_of(identity)
        if dependents and self._read_any_remains(dependents, self.would_erase):
            is_companion = partial(companions.is_companion, identity=identity)
            if self._database.read(is_companion, at_one_moment=True):
                return False
            dependents = None
        if self._dry_run:
            self.would_erase.add(identity)
            return True
        try:
            return self._database.write(partial(self._erase, identity, dependents))
        except _StillNeeded:
            return False

    def _erase(self, identity: str, dependents: Q | None, transaction: Transaction) -> bool:
        if dependents and companions.is_note(identity):
            # A runtime that acquires the agent meanwhile would find the note, and not write it.
            agents = transaction.rows(Fence).filter(dependents)
            for agent in list(agents.values_list("pk", flat=True)):
                fences.lock(transaction, agent)
        is_erased = expiry.erase_if_idle(transaction, identity, self._since)
        # A new session of ADK does not lock its shared state, so check again before the commit.
        if is_erased and dependents and self._any_remains(dependents, (), transaction):
            raise _StillNeeded
        return is_erased

    def _has_needed_update(self, session: str) -> bool:
        """If a turn's worker died after the commit, only the session has its shared update."""
        others = ~Q(identity__in=self._idle.values("pk"))
        return any(
            self._read_any_remains(others & Q(identity__has_prefix=each))
            for each in companions.shared_states_of(session)
            if session in self._listed_in(each)
        )

    def _read_any_remains(self, identities: Q, erased: Collection[str] = ()) -> bool:
        return self._database.read(partial(self._any_remains, identities, erased))

    def _any_remains(
        self, identities: Q, erased: Collection[str], transaction: Transaction
    ) -> bool:
        """A recently held identity counts even if it was deleted, as short-lived sessions are."""
        is_present = HAS_STATE | STANDING | Q(acquired_at__gt=self._since)
        present = transaction.rows(Fence).filter(identities, is_present)
        if erased:
            remains = any(each not in erased for each in present.values_list("pk", flat=True))
        else:
            remains = present.exists()
        # Messages come last, because a schedule or an awaited reply may become one meanwhile.
        inbox = (
            transaction.rows(CronSchedule),
            transaction.rows(AwaitedReply),
            transaction.rows(InboxMessage).filter(kept_at(self._now)),
        )
        return remains or any(rows.filter(identities).exists() for rows in inbox)

    def _read_listed_in(self, shared_state: str) -> frozenset[str]:
        read = partial(companions.sessions_listed_in, identity=shared_state)
        return self._database.read(read, at_one_moment=True)
