"""hold() as users write it: waiting in the queue, and going on after an error or interrupt."""

import asyncio
import itertools
from contextlib import contextmanager

from tests.faults.recording import now
from tests.faults.traffic import interrupts
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.outcomes import Logged
from tests.faults.traffic.subjects import Snapshots, Threads

TASKS = 2


class _Holder:
    subject = Snapshots
    identities = Snapshots.identities

    def __init__(self, backend, log, chance, identities):
        self._subject, self._log, self._random = self.subject(backend), log, chance
        self._identities, self._numbers = identities, itertools.count(1)

    def _new_hold(self):
        identity, wait = self._random.choice(self._identities), self._random.choice([0, 1, 1, 2])
        return identity, self._subject.hold(identity, ttl=2 * TTL, wait=wait)

    @contextmanager
    def _logging_entry(self, identity):
        """Yields what to call once the hold has begun. Only an interrupt may end it badly."""

        def has_begun(held):
            entry.result = self._subject.token_of(held)
            entry.end()

        entry = Logged(self._log, "hold", identity)
        try:
            yield has_begun
        except BaseException as error:
            if entry.call is None:
                entry.end(error)
            elif not entry.was_interrupted and not isinstance(error, asyncio.CancelledError):
                Logged(self._log, "leave", identity).end(error)

    def _calls(self, identity, held):
        """Yields each call that the block is to make, with the text if it is a write."""
        token = self._subject.token_of(held)
        for _ in range(self._random.randint(2, 8)):
            if self._random.random() < 0.5:
                logged, text = Logged(self._log, "get", identity, token=token), None
            else:
                number = next(self._numbers)
                text = f"{self._log.worker}-{number}"
                args = {"token": token, "number": number, "text": text}
                logged = Logged(self._log, "put", identity, **args)
                logged.may_fail_halfway = not self._subject.is_one_write
            if (at := now()) and not held.lost.is_set():
                logged.notes["held_at"] = at
            yield logged, text
            # The tasks of an interrupted graph may still be running.
            if logged.call.error == "interrupted" and not self._subject.is_one_write:
                return


class Holder(_Holder):
    def step(self):
        identity, hold = self._new_hold()
        with self._logging_entry(identity) as has_begun, hold as held:
            has_begun(held)
            for logged, text in self._calls(identity, held):
                with logged:
                    subject = self._subject
                    logged.result = subject.put(held, text) if text else subject.get(held)


class AsyncHolder(_Holder):
    """An interrupt cancels this holder's task."""

    rest = 0.4
    """The seconds between a task's holds."""

    def step(self):
        interrupts.forbid()
        asyncio.run(self._run_tasks())

    async def _run_tasks(self):
        tasks = [asyncio.create_task(self._hold_again_and_again()) for _ in range(TASKS)]
        await asyncio.sleep(0)
        asyncio.get_running_loop().add_signal_handler(
            interrupts.SIGNAL, lambda: self._random.choice(tasks).cancel()
        )
        await asyncio.gather(*tasks)

    async def _hold_again_and_again(self):
        while True:
            try:
                await asyncio.sleep(self._random.uniform(0, 2 * self.rest))
                await self._hold_once()
            except asyncio.CancelledError:
                asyncio.current_task().uncancel()

    async def _hold_once(self):
        (identity, hold), subject = self._new_hold(), self._subject
        with self._logging_entry(identity) as has_begun:
            async with hold as held:
                has_begun(held)
                for logged, text in self._calls(identity, held):
                    with logged:
                        call = subject.aput(held, text) if text else subject.aget(held)
                        logged.result = await call


class GraphRunner(Holder):
    subject = Threads
    identities = Threads.identities


class AsyncGraphRunner(AsyncHolder):
    rest = 5
    subject = Threads
    identities = Threads.identities
