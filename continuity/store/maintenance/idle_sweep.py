"""One run of `--idle`: it erases idle identities, except those that a remaining one needs."""

from collections.abc import Collection, Iterator
from datetime import datetime
from functools import lru_cache, partial

from django.db.models import Q

from continuity.db.transactions import Database, Transaction
from continuity.models import Fence, InboxMessage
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
        # Sessions come in order, so consecutive ones have the same two shared states.
        self._listed_in = lru_cache(maxsize=4)(self._read_listed_in)
        self.would_erase: set[str] = set()
        """In a dry run, the identities that count as erased."""

    def candidates(self) -> Iterator[str]:
        """Companions come last, and a user's state before its app's."""
        postponed = []
        for (identity,) in listing.in_pages(self._database, self._idle, "pk"):
            if companions.users_of(identity) is None:
                yield identity
            else:
                postponed.append(identity)
        yield from reversed(postponed)

    def erase(self, identity: str) -> bool:
        if self._has_needed_update(identity):
            return False
        users = companions.users_of(identity)
        if users and self._database.read(partial(self._any_stays, users, self.would_erase)):
            is_companion = partial(companions.is_companion, identity=identity)
            if self._database.read(is_companion, at_one_moment=True):
                return False
            users = None
        if self._dry_run:
            self.would_erase.add(identity)
            return True
        try:
            return self._database.write(partial(self._erase, identity, users))
        except _StillNeeded:
            return False

    def _erase(self, identity: str, users: Q | None, transaction: Transaction) -> bool:
        if users and companions.is_note(identity):
            # A runtime that acquires the agent meanwhile would find the note, and not write it.
            for agent in list(transaction.rows(Fence).filter(users).values_list("pk", flat=True)):
                fences.lock(transaction, agent)
        is_erased = expiry.erase_if_idle(transaction, identity, self._since)
        # A new session of ADK does not lock its shared state, so look again just before the commit.
        if is_erased and users and self._any_stays(users, (), transaction):
            raise _StillNeeded
        return is_erased

    def _has_needed_update(self, session: str) -> bool:
        """If a turn's worker died after the commit, only the session has its shared update."""
        others = ~Q(identity__in=self._idle.values("pk"))
        return any(
            self._database.read(partial(self._any_stays, others & Q(identity__has_prefix=each), ()))
            for each in companions.shared_states_of(session)
            if session in self._listed_in(each)
        )

    def _any_stays(self, identities: Q, erased: Collection[str], transaction: Transaction) -> bool:
        """One that was held lately counts even if it was deleted, as short-lived sessions are."""
        is_present = HAS_STATE | STANDING | Q(acquired_at__gt=self._since)
        present = transaction.rows(Fence).filter(identities, is_present)
        if erased:
            stays = any(each not in erased for each in present.values_list("pk", flat=True))
        else:
            stays = present.exists()
        messages = transaction.rows(InboxMessage).filter(identities, kept_at(self._now))
        return stays or messages.exists()

    def _read_listed_in(self, shared_state: str) -> frozenset[str]:
        read = partial(companions.sessions_listed_in, identity=shared_state)
        return self._database.read(read, at_one_moment=True)
