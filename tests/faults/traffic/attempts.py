"""The inbox's handlers. Like a model, they do something else in every attempt."""

import asyncio
import itertools
import random
import time
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial

from django.contrib.auth.models import Group

from continuity.errors import StaleFencingToken
from continuity.inbox import Fail, Inbox, RetryLater
from continuity.store import ContinuityStore
from tests.faults.judging.messages import fingerprint
from tests.faults.recording import now
from tests.faults.traffic import chunks, memories, replies
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.outcomes import Declined, Logged, database_errors

MOST_ACTIONS = 8
# In seconds. A worker's turns end on these ticks, and so commit in groups.
TICK = TTL
# In seconds. For so long, the attempts that ask one identity a shared question use one id.
SHARED_FOR = 12 * TTL


class ProviderDown(Exception):
    pass


class Handlers:
    """A message's result, or its error if it fails, is the token of the attempt that ended it."""

    def __init__(self, store, log, identities, ends_on_ticks):
        self.store, self.log, self.identities = store, log, identities
        self.inbox, self.ends_on_ticks = Inbox(store), ends_on_ticks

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
        return -now() % TICK if self.ends_on_ticks else 0


class Program:
    """One attempt's random actions. Its state gains the id of each message that it was handed.

    It is a coroutine for the sake of AsyncProgram. With a sync handler it never suspends.
    """

    raise_weight = 2
    revoke_weight = 1
    stop_weight = 0.5
    share_weight = 0.5

    def __init__(self, handlers, turn):
        self._store, self._log, self._identities = handlers.store, handlers.log, handlers.identities
        self._turn, self._attempt = turn, _attempt(turn)
        self._random = random.Random(f"{turn.identity} {self._attempt}")
        self._handed, self._sent, self._cancelled = [turn.message], [], []
        self._asked = []
        self._steps, self._chunks, self._rows = Counter(), [], itertools.count()
        self._inbox, self._may_linger = handlers.inbox, handlers.ends_on_ticks
        self._wraps_up = self._random.random() < 0.6

    async def run(self):
        identity, stored = self._turn.identity, await self._call(self._turn, "load")
        self._state = memories.text_within((stored or b"").decode(), identity).encode()
        weights = {
            self._take_more: 5,
            self._step_with_arguments: 6,
            self._step_without_arguments: 2,
            self._send: 0.7,
            self._ask_shared_question: self.share_weight,
            self._cancel_timer: 3,
            self._say: 5,
            self._write_row: 0.5,
            self._linger: self._may_linger,
            # On a loaded machine a message has many attempts, and one of them would stop it.
            self._be_stopped: self.stop_weight * (self._turn.message.attempts <= 2),
        }
        length = self._random.randint(0, MOST_ACTIONS)
        for action in self._random.choices(list(weights), weights.values(), k=length):
            if self._wraps_up and self._turn.interrupted.is_set():
                break
            await action()
        applied = self._state + b"".join(_name_of(each) + b" " for each in self._handed)
        if self._random.random() < 0.15:
            self._send_to(identity, self._timer_after(applied), delay=4 * TTL)
        self._turn.save(memories.around(applied.decode(), identity).encode())
        weights = {None: 15, self._retry_later: 1, self._fail: 1}
        weights |= {self._raise: self.raise_weight, self._revoke: self.revoke_weight}
        if ending := self._random.choices(list(weights), weights.values())[0]:
            await ending()
        if self._random.random() < 0.5:
            await self._say()
        return {
            "loaded": fingerprint(self._state),
            "handed": [each.message_id for each in self._handed],
            "sent": self._sent,
            "asked": self._asked,
            "heard": replies.as_logged(self._handed),
            "cancelled": self._cancelled,
            "chunks": self._chunks,
            "interrupted": self._turn.interrupted.is_set(),
        }

    async def _call(self, owner, name, *arguments, **options):
        return getattr(owner, name)(*arguments, **options)

    async def _sleep(self, seconds):
        time.sleep(seconds)

    async def _await_interrupt(self, seconds):
        self._turn.interrupted.wait(seconds)

    async def _say(self):
        self._emit()

    def _emit(self):
        """Returns the labels of a few new chunks."""
        said = [chunks.new(self._random) for _ in range(self._random.randint(1, 3))]
        for data in said:
            self._note("emitted", chunk=chunks.label(data))
            self._turn.emit(data)
            self._chunks.append(chunks.label(data))
        return self._chunks[-len(said) :]

    async def _linger(self):
        """For long enough that readers see this attempt, and callers can interrupt it."""
        self._emit()
        await (self._await_interrupt if self._wraps_up else self._sleep)(2 * TTL)

    async def _write_row(self):
        """A row of the host's own, behind the turn's fence."""
        if not isinstance(self._store, ContinuityStore):
            return
        identity, token = self._turn.identity, self._turn.fencing_token
        row = f"{identity} {token} {next(self._rows)}"
        with (
            self._logged("row", row=row, **self._attempt),
            database_errors(),
            self._store.fenced(identity, fencing_token=token),
        ):
            Group.objects.create(name=row)

    async def _be_stopped(self):
        """The handler asks for the stop itself, so that it comes in time on a loaded machine."""
        message = self._random.choice([None, *(each.message_id for each in self._handed)])
        grace = 4 * TTL if self._wraps_up else self._random.choice([0, 0, TTL / 5])
        with self._logged("stop", message=message, grace=grace) as logged:
            identity = self._turn.identity
            logged.result = await self._call(
                self._inbox, "interrupt", identity, message, grace=grace
            )
        if self._wraps_up:
            await self._await_interrupt(2 * TTL)
            return
        # It goes on at once, so that the store has to refuse it before its worker has heard.
        writes = [self._say, self._write_row, self._step_with_arguments, self._take_more]
        for write in [partial(self._sleep, 1.5 * grace), *self._random.sample(writes, len(writes))]:
            with suppress(StaleFencingToken, asyncio.CancelledError):
                await write()

    async def _take_more(self):
        asked_at = now()
        self._note("taking")
        taken = await self._call(self._turn, "take_more", self._random.randint(1, 2))
        self._handed += taken
        self._note("took", messages=[each.message_id for each in taken], asked_at=asked_at)

    async def _step_with_arguments(self):
        # There are so few that attempts often share steps, and one attempt repeats a step.
        await self._step("refund", self._random.choice([7, 8, {"order": 7}]))

    async def _step_without_arguments(self):
        if not self._steps[name := self._random.choice(["note", "refund"]), "()"]:
            await self._step(name)

    async def _step(self, name, *arguments):
        def call(key, *given):
            nonlocal asked_at
            self._note("effect", step=step, key=key, asked_at=asked_at)
            said = self._emit() if self._random.random() < 0.6 else []
            if self._random.random() < 0.1:
                raise ProviderDown
            asked_at = now()
            return {"step": [*step[:-1], list(given)], "token": token, "said": said}

        # Which step of which message it is: equal steps are counted.
        step = [self._attempt["message"], name, self._steps[name, repr(arguments)], list(arguments)]
        asked_at, token = now(), self._turn.fencing_token
        with suppress(ProviderDown):
            got = await self._call(self._turn, "step", name, call, *arguments)
            self._note("stepped", step=step, got=got, asked_at=asked_at)
            if got["token"] != token:
                self._chunks += got["said"]
            self._steps[name, repr(arguments)] += 1

    async def _send(self):
        own = self._identities.index(self._turn.identity)
        message = f"sent-{own}-{self._turn.fencing_token}-{len(self._sent)}"
        self._send_to(self._random.choice(self._identities), message)

    async def _ask_shared_question(self):
        """Other turns ask with the same id, while its message waits, runs or has ended."""
        # Only two identities get these, so that askers meet.
        identity = next(each for each in self._identities if each != self._turn.identity)
        message = f"shared-{self._identities.index(identity)}-{int(now() / SHARED_FOR)}"
        self._send_to(identity, message, reply_chance=1)

    def _send_to(self, identity, message, delay=0, reply_chance=0.5):
        reply = self._random.random() < reply_chance
        self._turn.send(identity, message.encode(), message_id=message, delay=delay, reply=reply)
        self._sent.append([identity, message])
        if reply:
            self._asked.append([identity, message])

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

    @contextmanager
    def _logged(self, name, **args):
        with Logged(self._log, name, self._turn.identity, **args) as logged:
            yield logged
        if logged.error:
            raise logged.error

    def _note(self, name, **facts):
        self._log.note(name, self._turn.identity, self._attempt | facts)


class AsyncProgram(Program):
    async def _call(self, owner, name, *arguments, **options):
        twin = getattr(owner, f"a{name}") if owner is self._turn else getattr(owner.aio, name)
        return await twin(*arguments, **options)

    async def _sleep(self, seconds):
        await asyncio.sleep(seconds)

    async def _await_interrupt(self, seconds):
        async with self._turn.until_interrupted():
            await asyncio.sleep(seconds)

    async def _write_row(self):
        """Django's transactions are sync."""


def _name_of(message):
    """A message's data is its id, unless it is a reply."""
    return message.message_id.encode() if message.in_reply_to else message.data


def _result(turn, error):
    if error:
        raise (isinstance(error, Declined) and error.__cause__) or error
    return str(turn.fencing_token)


def _attempt(turn):
    return {"message": turn.message.message_id, "token": turn.fencing_token}
