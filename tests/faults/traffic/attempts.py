"""The inbox's handlers. Like a model, they do something else in every attempt."""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress

from continuity.inbox import Fail, RetryLater
from tests.faults.judging.messages import fingerprint
from tests.faults.recording import now
from tests.faults.traffic import memories
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.outcomes import Declined, Logged

MOST_ACTIONS = 5
# In seconds. A worker's turns end on these ticks, and so commit in groups.
TICK = TTL


class ProviderDown(Exception):
    pass


class Handlers:
    """A message's result, or its error if it fails, is the token of the attempt that ended it."""

    def __init__(self, store, log, identities, ends_on_ticks):
        self.store, self.log, self.identities = store, log, identities
        self._ends_on_ticks = ends_on_ticks

    def handle(self, turn):
        with Logged(self.log, "turn", turn.identity, **_attempt(turn)) as logged:
            try:
                Program(self, turn).run().send(None)
            except StopIteration as finished:
                logged.result = finished.value
            finally:
                time.sleep(self._until_tick())
        return _result(turn, logged.error)

    async def ahandle(self, turn):
        with Logged(self.log, "turn", turn.identity, **_attempt(turn)) as logged:
            try:
                logged.result = await AsyncProgram(self, turn).run()
            finally:
                await asyncio.sleep(self._until_tick())
        return _result(turn, logged.error)

    def _until_tick(self):
        return -now() % TICK if self._ends_on_ticks else 0


class Program:
    """One attempt's random actions. Its state gains the id of each message that it was handed.

    It is a coroutine for the sake of AsyncProgram. With a sync handler it never suspends.
    """

    revoke_weight = 1

    def __init__(self, handlers, turn):
        self._store, self._log, self._identities = handlers.store, handlers.log, handlers.identities
        self._turn, self._attempt = turn, _attempt(turn)
        self._random = random.Random(f"{turn.identity} {self._attempt}")
        self._handed, self._sent, self._cancelled = [turn.message], [], []
        self._steps = Counter()

    async def run(self):
        identity, stored = self._turn.identity, await self._call(self._turn, "load")
        self._state = memories.text_within((stored or b"").decode(), identity).encode()
        weights = {
            self._take_more: 5,
            self._step_with_arguments: 6,
            self._step_without_arguments: 2,
            self._send: 1,
            self._cancel_timer: 3,
        }
        length = self._random.randint(0, MOST_ACTIONS)
        for action in self._random.choices(list(weights), weights.values(), k=length):
            await action()
        applied = self._state + b"".join(each.data + b" " for each in self._handed)
        if self._random.random() < 0.15:
            self._send_to(identity, self._timer_after(applied), delay=4 * TTL)
        self._turn.save(memories.around(applied.decode(), identity).encode())
        weights = {None: 15, self._raise: 2, self._retry_later: 1, self._fail: 1}
        weights[self._revoke] = self.revoke_weight
        if ending := self._random.choices(list(weights), weights.values())[0]:
            await ending()
        return {
            "loaded": fingerprint(self._state),
            "handed": [each.message_id for each in self._handed],
            "sent": self._sent,
            "cancelled": self._cancelled,
        }

    async def _call(self, owner, name, *arguments, **options):
        return getattr(owner, name)(*arguments, **options)

    async def _take_more(self):
        taken = await self._call(self._turn, "take_more", self._random.randint(1, 2))
        self._handed += taken
        self._note("took", messages=[each.message_id for each in taken])

    async def _step_with_arguments(self):
        # There are so few that attempts often share steps, and one attempt repeats a step.
        await self._step("refund", self._random.choice([7, 8, {"order": 7}]))

    async def _step_without_arguments(self):
        if not self._steps[name := self._random.choice(["note", "refund"]), "()"]:
            await self._step(name)

    async def _step(self, name, *arguments):
        def call(key, *given):
            self._note("effect", step=step, key=key)
            if self._random.random() < 0.1:
                raise ProviderDown
            return {"step": [*step[:-1], list(given)], "token": self._turn.fencing_token}

        # Which step of which message it is: equal steps are counted.
        step = [self._attempt["message"], name, self._steps[name, repr(arguments)], list(arguments)]
        with suppress(ProviderDown):
            got = await self._call(self._turn, "step", name, call, *arguments)
            self._note("stepped", step=step, got=got)
            self._steps[name, repr(arguments)] += 1

    async def _send(self):
        own = self._identities.index(self._turn.identity)
        message = f"sent-{own}-{self._turn.fencing_token}-{len(self._sent)}"
        self._send_to(self._random.choice(self._identities), message)

    def _send_to(self, identity, message, delay=0):
        self._turn.send(identity, message.encode(), message_id=message, delay=delay)
        self._sent.append([identity, message])

    async def _cancel_timer(self):
        """The id of the timer that the previous turn may have set."""
        self._turn.cancel_message(self._turn.identity, timer := self._timer_after(self._state))
        self._cancelled.append(timer)

    def _timer_after(self, state):
        return f"timer-{self._identities.index(self._turn.identity)}-{len(state.split())}"

    async def _raise(self):
        raise Declined("planned")

    async def _retry_later(self):
        after, pause = self._random.uniform(0, TTL), self._random.random() < 0.2
        raise Declined("planned") from RetryLater(after, pause)

    async def _fail(self):
        handed = [each.message_id for each in self._handed]
        # A later turn may cancel a failed timer, which would hide that it had failed.
        if not any(each.startswith("timer-") for each in handed):
            self._note("gave up", messages=handed)
            raise Declined("planned") from Fail(str(self._turn.fencing_token))

    async def _revoke(self):
        """As an operator might. The attempt goes on, and so its group has a superseded turn."""
        identity, token = self._turn.identity, self._turn.fencing_token
        if await self._call(self._store, "revoke_lease", identity, fencing_token=token):
            self._note("revoked")

    def _note(self, name, **facts):
        self._log.note(name, self._turn.identity, self._attempt | facts)


class AsyncProgram(Program):
    async def _call(self, owner, name, *arguments, **options):
        twin = getattr(owner, f"a{name}") if owner is self._turn else getattr(owner.aio, name)
        return await twin(*arguments, **options)


def _result(turn, error):
    if error:
        raise (isinstance(error, Declined) and error.__cause__) or error
    return str(turn.fencing_token)


def _attempt(turn):
    return {"message": turn.message.message_id, "token": turn.fencing_token}
