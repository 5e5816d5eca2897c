"""Renews a process's held leases in batches. A failure of one lease must not affect the others."""

import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

from continuity.concurrency.backend_threads import BackendThreads
from continuity.concurrency.greenlets import start_thread
from continuity.concurrency.keeper import IDLE_SECONDS, ConnectionKeeper
from continuity.concurrency.logs import logger
from continuity.concurrency.per_process import PerProcess
from continuity.concurrency.thread_pool import ThreadPool
from continuity.concurrency.wakeup import Wakeup
from continuity.errors import Forbidden, TooLarge, Unavailable
from continuity.holding.renewal import ANSWER_WITHIN, LOCK_WAIT, RETRY_AFTER, Renewal
from continuity.protocol.calls import Calls

LARGEST_BATCH = 1000
BATCHES_AT_ONCE = 3
# In seconds. A slower request may be hanging, so it no longer counts towards BATCHES_AT_ONCE.
SLOW_AFTER = 1
# Including the slow requests.
MOST_BATCHES = 12
LOCK_WAITS_AT_ONCE = 2
REVOCATIONS_AT_ONCE = 2
# In seconds.
REVOKE_AGAIN_AFTER = 0.5
LONGEST_WAIT_TO_CONNECT = 1


class Renewer(PerProcess):
    """One thread keeps the schedule and never waits for the store. It ends after the last lease."""

    def __init__(self, keeper: ConnectionKeeper) -> None:
        threads = MOST_BATCHES + LOCK_WAITS_AT_ONCE + REVOCATIONS_AT_ONCE + 1
        self._pool = ThreadPool(threads, "continuity-renewal")
        self._keeper = keeper
        self._batch_size = LARGEST_BATCH
        super().__init__()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._wakeup = Wakeup()
        self._renewals: set[Renewal] = set()
        self._time_limited: set[Renewal] = set()
        self._slow_at: dict[object, float] = {}
        self._waiting_for_lock: set[Renewal] = set()
        self._revoking: set[Renewal] = set()
        self._schedule: object = None
        self._wakes_at = 0.0
        self._wait_to_connect_until = 0.0

    def add(self, renewal: Renewal) -> None:
        with self._lock:
            if self._schedule is None:
                start_thread("continuity-schedule", partial(self._run, schedule := object()))
                self._wait_to_connect_until = time.monotonic() + LONGEST_WAIT_TO_CONNECT
                self._schedule = schedule
            self._renewals.add(renewal)
            if renewal.revoke_at < math.inf:
                self._time_limited.add(renewal)
            if min(renewal.due_at, renewal.revoke_at) < self._wakes_at:
                self._wake()

    def wait_until_connected(self) -> None:
        """Renewal connects now, because the server may have no connection left when it is due."""
        left = self._wait_to_connect_until - time.monotonic()
        self._wakeup.wait_for(lambda: not self._wait_to_connect_until, left)

    def remove(self, renewal: Renewal) -> None:
        # Without the lock: the garbage collector can end a hold in a thread that has the lock.
        self._renewals.discard(renewal)
        self._time_limited.discard(renewal)
        renewal.end()

    def lose(self, identity: str) -> None:
        for each in self._renewals.copy():
            if each.grant.identity == identity:
                each.lost.set()

    def _wake(self) -> None:
        self._wakes_at = 0
        self._wakeup.notify()

    def _run(self, schedule: object) -> None:
        with self._lock:
            if self._schedule is not schedule:
                # add() was interrupted just after it had started this thread.
                return
            if not self._start(self._connect):
                self._wait_to_connect_until = 0
        try:
            self._keep_schedule()
        except BaseException:
            self._schedule = None
            raise

    def _keep_schedule(self) -> None:
        busy_at = time.monotonic()
        while True:
            with self._lock:
                now = time.monotonic()
                self._renewals -= {each for each in self._renewals.copy() if each.lost.is_set()}
                if self._renewals or self._time_limited:
                    busy_at = now
                elif now >= busy_at + IDLE_SECONDS and not self._keeper.may_stay_idle(busy_at):
                    self._keeper.disconnect_renewal()
                    self._schedule = None
                    return
                due_at = min(self._revoke_what_is_due(now), self._send_what_is_due())
                # Wake up regularly, because nothing notifies this thread when the last hold ends.
                self._wakes_at = min(due_at, now + IDLE_SECONDS / 2)
            self._wakeup.wait_for(lambda: not self._wakes_at, self._wakes_at - time.monotonic())

    def _start(self, request: Callable[[], None]) -> bool:
        """False if the process cannot start a thread now. The schedule then tries again later."""
        try:
            self._pool.submit(request)
        except RuntimeError as error:
            logger.warning("Could not start a thread for renewal: %s", error)
            return False
        return True

    def _connect(self) -> None:
        try:
            self._keeper.connect_for_renewal()
        finally:
            self._wait_to_connect_until = 0
            self._wakeup.notify()

    def _revoke_what_is_due(self, now: float) -> float:
        """Returns when to run again."""
        for each in sorted(self._time_limited - self._revoking, key=lambda each: each.revoke_at):
            if each.revoke_at > now:
                return each.revoke_at
            if len(self._revoking) == REVOCATIONS_AT_ONCE:
                break
            if not self._start(partial(self._revoke, each)):
                return now + REVOKE_AGAIN_AFTER
            self._revoking.add(each)
        return math.inf

    def _revoke(self, renewal: Renewal) -> None:
        try:
            self._keeper.run_renewal(renewal.revoke)
        finally:
            with self._lock:
                self._revoking.remove(renewal)
                if renewal.revoke_at == math.inf:
                    self._time_limited.discard(renewal)
                else:
                    renewal.revoke_at = time.monotonic() + REVOKE_AGAIN_AFTER
                self._wake()

    def _send_what_is_due(self) -> float:
        """Returns when to run again. A batch that ends wakes the schedule sooner."""
        while len(self._slow_at) < MOST_BATCHES:
            now = time.monotonic()
            in_time = [at for at in self._slow_at.values() if at > now]
            if len(in_time) >= BATCHES_AT_ONCE:
                return min(in_time)
            if not (batch := self._next_batch(now)):
                return min((each.due_at for each in self._renewals.copy()), default=math.inf)
            batch_id = object()
            if sent := self._start(partial(self._renew_batch, batch, batch_id)):
                self._slow_at[batch_id] = now + SLOW_AFTER
            for each in batch:
                each.send_again_after(ANSWER_WITHIN if sent else RETRY_AFTER)
        return math.inf

    def _next_batch(self, now: float) -> list[Renewal]:
        """The API refuses a whole batch for one forbidden lease, so those are sent separately."""
        renewals = self._renewals.copy()
        forbidden = min((each.forbidden for each in renewals if each.due_at <= now), default=None)
        ready = [each for each in renewals if each.forbidden == forbidden and each.ready_at <= now]
        return sorted(ready, key=lambda each: each.due_at)[: self._batch_size]

    def _renew_batch(self, batch: Sequence[Renewal], batch_id: object) -> None:
        skipped = self._request(batch, lock_wait=0)
        with self._lock:
            del self._slow_at[batch_id]
            # A worker that writes without a pause would be skipped by every batch, so a few of the
            # skipped leases wait for their lock in requests of their own.
            candidates = [each for each in skipped if each not in self._waiting_for_lock]
            room = LOCK_WAITS_AT_ONCE - len(self._waiting_for_lock)
            for each in random.sample(candidates, min(room, len(candidates))):
                if self._start(partial(self._renew_when_unlocked, each)):
                    self._waiting_for_lock.add(each)
            self._wake()

    def _renew_when_unlocked(self, renewal: Renewal) -> None:
        self._request([renewal], lock_wait=renewal.ttl * LOCK_WAIT)
        with self._lock:
            self._waiting_for_lock.remove(renewal)
            self._wake()

    def _request(self, batch: Sequence[Renewal], lock_wait: float) -> list[Renewal]:
        """Renews the batch. Returns the leases that were skipped because their row was locked."""
        sent_at = time.monotonic()
        try:
            backend = batch[0].backend.giving_up_after(max(each.ttl for each in batch))
            grants = [each.grant for each in batch]
            renew = partial(Calls(backend).renew_leases, grants, lock_wait=lock_wait)
            results = self._keeper.run_renewal(renew)
        except Exception as error:
            with self._lock:
                failed = self._reschedule_after(batch, error)
            if failed:
                example = failed[0].grant.identity
                logger.warning(
                    "Could not renew %d lease(s), such as %r: %s", len(failed), example, error
                )
            return []
        with self._lock:
            held = [each for each in batch if each in self._renewals]
            for each in held:
                each.take_answer(results, sent_at)
        return [each for each in held if each.grant.identity not in results]

    def _reschedule_after(self, batch: Sequence[Renewal], error: Exception) -> Sequence[Renewal]:
        """Returns the leases that the error is about. The rest of the batch is retried at once."""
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
            if isinstance(error, Unavailable):
                each.send_again_in_outage()
            else:
                each.send_again_after(RETRY_AFTER)
        return failed


_renewers: WeakKeyDictionary[BackendThreads, Renewer] = WeakKeyDictionary()


def renewer_for(threads: BackendThreads) -> Renewer:
    """There is one renewer for each database, and one for each client."""
    return _renewers.get(threads) or _renewers.setdefault(threads, Renewer(threads.keeper))
