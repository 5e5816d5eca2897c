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

REQUESTS_AT_ONCE = 4
LARGEST_BATCH = 1000
LOCKS_TO_QUEUE_FOR = 3

# Only leases of one group share a batch, and lower groups go first. The server refuses a whole
# batch for one forbidden identity, so group n is halved into 2n and 2n + 1 until that one is alone.
MAIN_GROUP = 1
FORBIDDEN_GROUP = math.inf


class Renewal:
    """One lease's place in the schedule."""

    def __init__(self, backend: Backend, grant: LeaseGrant, sent_at: float) -> None:
        self.backend = backend
        self.grant = grant
        self.ttl = grant.ttl_ms / 1000
        self.lost = DeadlineEvent(sent_at + self.ttl)
        self.confirm(sent_at)

    def confirm(self, sent_at: float) -> None:
        self.lost.postpone(sent_at + self.ttl)
        self.group: float = MAIN_GROUP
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
        self._pool = Pool(REQUESTS_AT_ONCE, "continuity-renewal")
        self._batch_size = LARGEST_BATCH
        super().__init__()

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._renewals: set[Renewal] = set()
        self._requests = 0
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
            renewal.lost.postpone(math.inf)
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
        """Returns when to look again. A request that ends wakes the schedule sooner."""
        while self._requests < REQUESTS_AT_ONCE:
            if not (batch := self._next_batch()):
                return min(each.due_at for each in self._renewals)
            for each in batch:
                each.send_again_after(ANSWER_WITHIN)
            self._pool.submit(partial(self._renew, batch, batch[0].group))
            self._requests += 1
        return math.inf

    def _next_batch(self) -> list[Renewal]:
        now = time.monotonic()
        group = min((each.group for each in self._renewals if each.due_at <= now), default=None)
        ready = [each for each in self._renewals if each.group == group and each.ready_at <= now]
        return sorted(ready, key=lambda each: each.due_at)[: self._batch_size]

    def _renew(self, batch: Sequence[Renewal], group: float) -> None:
        try:
            locked = self._request(batch, group)
            if len(batch) > 1:
                # A worker that saves without a pause has its row locked whenever a batch comes by.
                # Sent alone, its renewal queues for the lock.
                for each in random.sample(locked, min(len(locked), LOCKS_TO_QUEUE_FOR)):
                    self._request([each], group)
        finally:
            with self._changed:
                self._requests -= 1
                self._changed.notify()

    def _request(self, batch: Sequence[Renewal], group: float) -> list[Renewal]:
        """Returns those that were skipped because their row was locked."""
        backend = batch[0].backend._impatient(max(each.ttl for each in batch))
        sent_at = time.monotonic()
        try:
            results = backend.renew_leases([each.grant for each in batch], skip_locked=True)
        except Exception as error:
            self._recover(batch, group, error)
            return []
        with self._changed:
            held = [each for each in batch if each in self._renewals]
            for each in held:
                each.take_answer(results, sent_at)
        return [each for each in held if each.grant.identity not in results]

    def _recover(self, batch: Sequence[Renewal], group: float, error: Exception) -> None:
        with self._changed:
            regrouped = self._regroup(batch, group, error)
            for each in batch:
                each.send_again_after(0 if regrouped else RETRY_AFTER)
        if not regrouped:
            example = batch[0].grant.identity
            logger.warning(
                "Could not renew %d lease(s), such as %r: %s", len(batch), example, error
            )

    def _regroup(self, batch: Sequence[Renewal], group: float, error: Exception) -> bool:
        """Says whether smaller batches may get through where this one did not."""
        if isinstance(error, TooLarge) and len(batch) > 1:
            self._batch_size = max(1, min(error.limit, len(batch) // 2))
            return True
        if not isinstance(error, Forbidden) or group == FORBIDDEN_GROUP:
            return False
        if len(batch) == 1:
            batch[0].group = FORBIDDEN_GROUP
            return False
        # Grants go by prefix, so neighbours tend to be forbidden together.
        for position, each in enumerate(sorted(batch, key=lambda each: each.grant.identity)):
            each.group = 2 * group + (position >= len(batch) / 2)
        return True
