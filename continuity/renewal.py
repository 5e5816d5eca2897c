"""Keeps all of a process's held leases alive, in batches, so that none can cost another its own."""

import logging
import math
import random
import threading
import time
from collections.abc import Mapping, Sequence
from functools import partial

from continuity.deadline import DeadlineEvent
from continuity.errors import Forbidden, TooLarge
from continuity.forks import PerProcess
from continuity.pool import Pool
from continuity.protocols import Backend
from continuity.types import LeaseGrant

logger = logging.getLogger("continuity")

# As parts of a lease's TTL.
RENEW_AFTER = 1 / 3
RIDE_ALONG_AFTER = 1 / 6  # From here on, it joins a batch that goes anyway.
ANSWER_WITHIN = 1 / 4  # Then it is sent again, in case the first request hangs.
RETRY_AFTER = 1 / 10
LOCK_WAIT = 1 / 4

LARGEST_BATCH = 1000
BATCHES_AT_ONCE = 3
# A request that has taken this many seconds may hang, and keeps no other from being sent.
OVERDUE_AFTER = 1
BATCHES_WITH_OVERDUE = 12
LOCK_WAITS_AT_ONCE = 2


class Renewal:
    """One lease's place in the schedule."""

    def __init__(self, backend: Backend, grant: LeaseGrant, sent_at: float) -> None:
        self.backend = backend
        self.grant = grant
        self.ttl = grant.ttl_ms / 1000
        self.lost = DeadlineEvent(sent_at + self.ttl)
        self.confirm(sent_at)

    def confirm(self, sent_at: float) -> None:
        self.lost._postpone(sent_at + self.ttl)
        self.forbidden = False
        self.ready_at = sent_at + self.ttl * RIDE_ALONG_AFTER
        self.due_at = sent_at + self.ttl * RENEW_AFTER

    def take_answer(self, results: Mapping[str, LeaseGrant | None], sent_at: float) -> None:
        renewed = results.get(self.grant.identity)
        if self.grant.identity not in results:
            self.send_again_after(RETRY_AFTER)
        # A superseded hold can share a batch with its successor, so the token has to be its own.
        elif renewed and renewed.fencing_token == self.grant.fencing_token:
            self.confirm(sent_at)
        else:
            self.lost.set()

    def send_again_after(self, part_of_ttl: float) -> None:
        self.ready_at = self.due_at = time.monotonic() + self.ttl * part_of_ttl


class Renewer(PerProcess):
    """One thread keeps the schedule and never waits for the store. It ends with the last lease."""

    def __init__(self) -> None:
        self._pool = Pool(BATCHES_WITH_OVERDUE + LOCK_WAITS_AT_ONCE, "continuity-renewal")
        self._batch_size = LARGEST_BATCH
        super().__init__()

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._renewals: set[Renewal] = set()
        self._overdue_at: dict[object, float] = {}
        self._waiting_for_lock: set[Renewal] = set()
        self._wakes_at: float | None = None

    def add(self, backend: Backend, grant: LeaseGrant, sent_at: float) -> Renewal:
        renewal = Renewal(backend, grant, sent_at)
        with self._changed:
            if self._wakes_at is None:
                threading.Thread(target=self._run, name="continuity-schedule", daemon=True).start()
                self._wakes_at = 0
            elif renewal.due_at < self._wakes_at:
                self._changed.notify()
            self._renewals.add(renewal)
        return renewal

    def remove(self, renewal: Renewal) -> None:
        with self._changed:
            renewal.lost._postpone(math.inf)
            self._renewals.discard(renewal)
            if not self._renewals:
                self._changed.notify()

    def _run(self) -> None:
        with self._changed:
            try:
                while self._forget_the_lost():
                    self._wakes_at = self._send_what_is_due()
                    self._changed.wait(
                        min(self._wakes_at - time.monotonic(), threading.TIMEOUT_MAX)
                    )
            finally:
                self._wakes_at = None

    def _forget_the_lost(self) -> bool:
        """Says whether any lease is left."""
        self._renewals = {each for each in self._renewals if not each.lost.is_set()}
        return bool(self._renewals)

    def _send_what_is_due(self) -> float:
        """Returns when to look again. A batch that ends wakes the schedule sooner."""
        while len(self._overdue_at) < BATCHES_WITH_OVERDUE:
            now = time.monotonic()
            in_time = [at for at in self._overdue_at.values() if at > now]
            if len(in_time) >= BATCHES_AT_ONCE:
                return min(in_time)
            if not (batch := self._next_batch(now)):
                return min(each.due_at for each in self._renewals)
            for each in batch:
                each.send_again_after(ANSWER_WITHIN)
            ticket = object()
            self._pool.submit(partial(self._renew_batch, batch, ticket))
            self._overdue_at[ticket] = now + OVERDUE_AFTER
        return math.inf

    def _next_batch(self, now: float) -> list[Renewal]:
        """The server refuses a whole batch for one forbidden identity, so those go apart, last."""
        kind = min((each.forbidden for each in self._renewals if each.due_at <= now), default=None)
        ready = [each for each in self._renewals if each.forbidden == kind and each.ready_at <= now]
        return sorted(ready, key=lambda each: each.due_at)[: self._batch_size]

    def _renew_batch(self, batch: Sequence[Renewal], ticket: object) -> None:
        skipped = self._request(batch, lock_wait=0)
        with self._changed:
            del self._overdue_at[ticket]
            # A worker that writes without a pause has its row locked whenever a batch comes by.
            candidates = [each for each in skipped if each not in self._waiting_for_lock]
            room = LOCK_WAITS_AT_ONCE - len(self._waiting_for_lock)
            for each in random.sample(candidates, min(room, len(candidates))):
                self._pool.submit(partial(self._renew_when_unlocked, each))
                self._waiting_for_lock.add(each)
            self._changed.notify()

    def _renew_when_unlocked(self, renewal: Renewal) -> None:
        self._request([renewal], lock_wait=renewal.ttl * LOCK_WAIT)
        with self._changed:
            self._waiting_for_lock.remove(renewal)
            self._changed.notify()

    def _request(self, batch: Sequence[Renewal], lock_wait: float) -> list[Renewal]:
        """Returns those that were skipped because their row was locked."""
        sent_at = time.monotonic()
        try:
            backend = batch[0].backend._impatient(max(each.ttl for each in batch))
            results = backend.renew_leases([each.grant for each in batch], lock_wait=lock_wait)
        except Exception as error:
            with self._changed:
                failed = self._sort_out(batch, error)
            if failed:
                example = failed[0].grant.identity
                logger.warning(
                    "Could not renew %d lease(s), such as %r: %s", len(failed), example, error
                )
            return []
        with self._changed:
            held = [each for each in batch if each in self._renewals]
            for each in held:
                each.take_answer(results, sent_at)
        return [each for each in held if each.grant.identity not in results]

    def _sort_out(self, batch: Sequence[Renewal], error: Exception) -> Sequence[Renewal]:
        """Returns those that failed. The rest were only in the wrong batch, and go again now."""
        failed = batch
        if isinstance(error, TooLarge) and len(batch) > 1:
            self._batch_size = max(1, min(error.limit, len(batch) // 2))
            failed = []
        elif isinstance(error, Forbidden):
            named = set(error.identities or ())
            failed = [each for each in batch if each.grant.identity in named] or batch
            for each in batch:
                each.forbidden = each.grant.identity in named
        for each in batch:
            each.send_again_after(0)
        for each in failed:
            each.send_again_after(RETRY_AFTER)
        return failed
