"""The calls whose results are recorded, and replayed in a retry: steps and take_more()."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from operator import itemgetter
from typing import Any

from continuity.errors import TooLarge
from continuity.inbox import journal_context
from continuity.inbox.effects import Effects, Offload
from continuity.inbox.journal import TAKES, HandedOver, Journal, Occurrence
from continuity.protocol import turns, validation
from continuity.protocol.turns import Step
from continuity.types import Message, revision_of

NOT_JSON = TypeError, ValueError, RecursionError


class _Numbered:
    """A call that takes the next number for its signature, and keeps it unless released."""

    def __init__(self, effects: Effects, offload: Offload) -> None:
        self._effects = effects
        self._offload = offload
        self._journal = Journal(effects.current_journal())
        self._lock = self._journal.counts.lock
        self._is_released = False
        self.error: BaseException | None = None
        """The exception that released the number."""

    def release(self) -> None:
        """After the call has raised, so that a repeat of the call gets the same number."""
        with self._lock:
            # A cancelled task's call may still be running in its thread, and checks this flag.
            self._is_released = True
            self._journal.undo()

    @contextmanager
    def released_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.error = error
            self.release()
            raise

    def _count(self, choose: Callable[[], Occurrence]) -> Occurrence | None:
        with self._lock:
            if self._is_released:
                return None
            self._journal.add(occurrence := choose())
            return occurrence


class Take(_Numbered):
    """One call of take_more(). Its messages count as handed over only once the handler has them."""

    def __init__(self, effects: Effects, offload: Offload, limit: int) -> None:
        super().__init__(effects, offload)
        self._limit = validation.number(limit, "limit", 1, validation.MAX_INBOX_BATCH)

    def take(self) -> list[Message]:
        with self.released_on_error():
            return self._hand_over(*self._fetch())

    async def atake(self) -> list[Message]:
        with self.released_on_error():
            return self._hand_over(*await self._offload(self._fetch))

    def _fetch(self) -> tuple[int, list[Message]]:
        def fetch() -> tuple[int, list[Message]]:
            if (occurrence := self._count(partial(self._journal.counts.next_of, TAKES))) is None:
                return 0, []
            take = turns.TakeMore(*self._effects.key, occurrence.number, self._limit)
            return occurrence.number, self._effects.persist(take)

        return self._effects.write_record("take_more()", fetch)

    def _hand_over(self, call: int, taken: list[Message]) -> list[Message]:
        if taken:
            self._journal.add(HandedOver(call))
        return taken


class OpenStep(_Numbered):
    """A step in two halves: begin() before its call, and record() or release() after it."""

    _step: str
    _position: int
    _stored: Step

    def __init__(
        self, effects: Effects, offload: Offload, name: str, arguments: Sequence[object]
    ) -> None:
        super().__init__(effects, offload)
        self._name = validation.holder(name, "name")
        self._digest = _digest_of(self._name, self._journal.scope, arguments) if arguments else None
        self._call_journal = Journal(self._journal)
        self._notes = self._journal.counts.step_notes
        self._is_running = False
        """From a begin() that found no result, until the step's end is stored or noted."""

    @property
    def name(self) -> str:
        return self._name

    @property
    def identity(self) -> object:
        """Equal for a step that raised and for the step's repeat, once both have begun."""
        return getattr(self, "_step", self)

    @property
    def key(self) -> str:
        return self._stored.key

    @property
    def is_recorded(self) -> bool:
        return self._stored.result is not None

    @property
    def result(self) -> Any:
        return json.loads(self._stored.result or b"")

    @property
    def has_inner_steps(self) -> bool:
        """Whether its call made steps, in this attempt or in the attempt that recorded the step."""
        actions = self._call_journal.actions
        return any(isinstance(each, Occurrence) and each.signature != TAKES for each in actions)

    def running(self) -> AbstractContextManager[None]:
        """Around the call, so that what the call does to the turn is recorded with its result."""
        return journal_context.in_call(self._effects.journal, self._call_journal)

    def release(self) -> None:
        self._call_journal.is_open = self._journal.is_open = False
        super().release()
        self._note_end()

    def begin(self) -> None:
        # Under the write lock, so that the steps inside a recorded call are counted before the
        # next step gets its number.
        def begin() -> None:
            if occurrence := self._count(self._choose):
                self._step, self._position = occurrence.step, self._notes.begin(occurrence.step)
                self._notes.send(self._effects.lease.backend, key)
                asked = turns.BeginStep(*key, self._step, self._position)
                self._accept(self._effects.persist(asked), None)

        key = self._effects.key
        with self.released_on_error():
            self._effects.write_record("A step", begin)

    def record(self, result: object) -> None:
        """After TooLarge the step is not recorded, but its number stays used."""
        self._call_journal.is_open = self._journal.is_open = False
        try:
            record = self._as_record(result)
            stored = self._effects.write_record("A step", partial(self._effects.persist, record))
            self._accept(stored, record)
        except TooLarge:
            self._note_end()
            raise
        except BaseException:
            self.release()
            raise

    def forget(self) -> None:
        """Deletes the record, so that a retry makes the call again."""
        if self._stored.result is not None:
            revision = revision_of(self._stored.result)
            forget = turns.ForgetStep(*self._effects.key, self._step, revision)
            self._effects.write_record("A step", partial(self._effects.persist, forget))

    async def abegin(self) -> None:
        with self.released_on_error():
            await self._offload(self.begin)

    async def arecord(self, result: object) -> None:
        await self._offload(partial(self.record, result))

    async def aforget(self) -> None:
        await self._offload(self.forget)

    def _choose(self) -> Occurrence:
        if self._digest:
            return self._journal.counts.next_of(f"{self._name}\n{self._digest}")
        if self._journal.counts.is_used(occurrence := Occurrence(self._name, 0)):
            raise validation.invalid(
                "name",
                f"{self._name!r} is already a step of this turn. To make it again, pass what "
                "differs as arguments, as in step(name, call, order)",
            )
        return occurrence

    def _as_record(self, result: object) -> turns.RecordStep:
        try:
            encoded = json.dumps(result, allow_nan=False).encode()
        except NOT_JSON as error:
            problem = f"of step {self._name!r} is not JSON: {error}"
            raise validation.invalid("result", problem) from None
        limit = self._effects.lease.backend.max_message_bytes
        validation.size_of("A step's result", len(encoded), limit)
        journal = json.dumps(dumped).encode() if (dumped := self._call_journal.dump()) else None
        return turns.RecordStep(*self._effects.key, self._step, encoded, journal, self._position)

    def _accept(self, stored: Step, own: turns.RecordStep | None) -> None:
        with self._lock:
            self._stored, self._call_journal.step_key = stored, stored.key
            self._is_running = stored.result is None
            if self._is_released:
                self._note_end()
            elif stored.journal != (own and own.journal):
                self._call_journal.undo()
                self._call_journal.replay(json.loads(stored.journal or b"[]"), has_run=bool(own))

    def _note_end(self) -> None:
        with self._lock:
            if self._is_running:
                self._is_running = False
                self._notes.end(self._position)


def _digest_of(name: str, scope: str, arguments: Sequence[object]) -> str:
    """The same for arguments that are equal as JSON. Stored steps depend on this digest."""

    def number(text: str) -> int | float:
        return int(value) if (value := float(text)).is_integer() else value

    def sorted_pairs(pairs: list[tuple[str, object]]) -> object:
        # As pairs, because the keys 1 and "1" would otherwise merge.
        return {"": sorted(pairs, key=itemgetter(0))}

    try:
        text = json.dumps([scope, arguments], allow_nan=False)
        plain = json.loads(text, parse_float=number, object_pairs_hook=sorted_pairs)
        return hashlib.sha256(json.dumps(plain).encode()).hexdigest()
    except NOT_JSON as error:
        raise validation.invalid("args", f"of step {name!r} are not JSON: {error}") from None
