"""What an attempt has done so far, and which piece of its work did it.

A retry skips work that has finished, such as a recorded step's call. That work's journal is stored
with it, so that its inner steps, takes, sends and cancels still count in the retry.
"""

import threading
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from continuity.errors import TooLarge
from continuity.protocol import tracing, validation
from continuity.protocol.messages import Cancel, Send, step_slot_digest

# The series of take_more()'s calls. No step has an empty name.
TAKES = ""


@dataclass(frozen=True)
class Use:
    """The nth of a series of equal steps. A step without arguments has the number 0."""

    series: str
    number: int

    @property
    def step(self) -> str:
        return f"{self.series}\n{self.number}" if self.number else self.series


@dataclass(frozen=True)
class Handed:
    """The handler has been given the messages of this call of take_more()."""

    call: int


Action = Use | Handed | Send | Cancel


class Tally:
    """The counts that all of an attempt's journals share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.reached: set[str] = set()
        """The digests of all steps that the attempt has come to, also of those that it undid."""
        self._uses: Counter[Use] = Counter()
        self._lowest_free: dict[str, int] = {}
        self._outbox_size = 0

    def is_used(self, use: Use) -> bool:
        return self._uses[use] > 0

    def next_in(self, series: str) -> Use:
        uses = (Use(series, number) for number in count(self._lowest_free.get(series, 1)))
        use = next(each for each in uses if not self.is_used(each))
        self._lowest_free[series] = use.number
        return use

    def add(self, action: Action) -> None:
        if isinstance(action, Use):
            self._uses[action] += 1
            if action.series != TAKES:
                self.reached.add(step_slot_digest(action.step))
        elif isinstance(action, Send | Cancel):
            if self._outbox_size >= (limit := validation.MAX_INBOX_BATCH):
                raise TooLarge(f"A turn may send and cancel {limit} messages in all.", limit=limit)
            self._outbox_size += 1

    def remove(self, action: Action) -> None:
        if isinstance(action, Use):
            self._uses[action] -= 1
            if action.number < self._lowest_free.get(action.series, 1):
                self._lowest_free[action.series] = max(action.number, 1)
        elif isinstance(action, Send | Cancel):
            self._outbox_size -= 1


@dataclass(eq=False)
class _Entry:
    action: Action
    journal: "Journal"


class Journal:
    """Has its own actions and those of the journals below it, in order. The root has them all."""

    def __init__(self, parent: "Journal | None" = None, scope: str | None = None) -> None:
        self.parent = parent
        self.tally: Tally = parent.tally if parent else Tally()
        self.scope: str = (parent.scope if parent else "") if scope is None else scope
        """Equal steps are counted within it."""
        self.is_open = True
        """Until its work has finished. A task that outlives the work then acts for the parent."""
        self.step_key: str | None = parent.step_key if parent else None
        """Of the innermost step whose call this work is part of."""
        self._entries: dict[_Entry, None] = {}

    @property
    def actions(self) -> list[Action]:
        with self.tally.lock:
            return [entry.action for entry in self._entries]

    def lineage(self) -> Iterator["Journal"]:
        journal: Journal | None = self
        while journal:
            yield journal
            journal = journal.parent

    def add(self, action: Action) -> None:
        with self.tally.lock:
            self.tally.add(action)
            entry = _Entry(action, self)
            for journal in self.lineage():
                journal._entries[entry] = None

    def undo(self) -> None:
        """Takes back all of its actions, so that its work can run again."""
        with self.tally.lock:
            for entry in list(self._entries):
                self.tally.remove(entry.action)
                for journal in entry.journal.lineage():
                    del journal._entries[entry]

    def dump(self) -> list[list[Any]]:
        """As JSON values. docs/storage.md has the format."""
        return list(map(_as_json, self.actions))

    def replay(self, dumped: list[list[Any]]) -> None:
        with self.tally.lock:
            for each in dumped:
                self.add(_from_json(*each))


def _as_json(action: Action) -> list[Any]:
    match action:
        case Use():
            return ["use", action.series, action.number]
        case Handed():
            return ["handed", action.call]
        case Send():
            data = b64encode(action.data).decode()
            return ["send", action.identity, action.message_id, data, action.delay_ms]
        case Cancel():
            return ["cancel", action.identity, action.message_id]


def _from_json(kind: str, *values: Any) -> Action:
    if kind == "send":
        identity, message_id, data, delay_ms = values
        return Send(identity, message_id, b64decode(data), delay_ms, trace=tracing.current())
    kinds: dict[str, type[Action]] = {"use": Use, "handed": Handed, "cancel": Cancel}
    return kinds[kind](*values)
