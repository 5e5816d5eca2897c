"""What an attempt has done so far, and in which step or task.

A retry skips work that has finished, such as a recorded step's call. That work's journal is stored
with its result, so that its inner steps, takes, outbox and chunks count in the retry.
"""

import threading
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from continuity.errors import TooLarge
from continuity.inbox.step_notes import StepNotes
from continuity.protocol import frames, outbox, tracing, validation
from continuity.protocol.outbox import Outgoing
from continuity.protocol.turns import step_slot_digest

# The signature of every call of take_more(). No step has an empty name.
TAKES = ""


@dataclass(frozen=True)
class Occurrence:
    """The nth step or take with one signature."""

    signature: str
    """A step's name, and the digest of its arguments if it has any."""
    number: int
    """From 1. A step without arguments can occur only once, and has the number 0."""

    @property
    def step(self) -> str:
        return f"{self.signature}\n{self.number}" if self.number else self.signature


@dataclass(frozen=True)
class HandedOver:
    """The handler has been given the messages of this call of take_more()."""

    call: int


@dataclass(frozen=True, eq=False)
class Emitted:
    """Chunks that follow each other, as frames."""

    frames: bytearray


Action = Occurrence | HandedOver | Outgoing | Emitted


class SharedCounts:
    """The counts that all of an attempt's journals share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.reached: set[str] = set()
        """The digests of all steps that the attempt has begun, including undone steps."""
        self.step_notes = StepNotes()
        self.emit: Callable[[bytes], object] = lambda chunk: None
        """Adds a chunk to the attempt's stream."""
        self._occurrences: Counter[Occurrence] = Counter()
        self._lowest_free: dict[str, int] = {}
        self._outbox_size = 0

    def is_used(self, occurrence: Occurrence) -> bool:
        return self._occurrences[occurrence] > 0

    def is_new_step(self, occurrence: Occurrence) -> bool:
        is_step = occurrence.signature != TAKES
        return is_step and step_slot_digest(occurrence.step) not in self.reached

    def next_of(self, signature: str) -> Occurrence:
        candidates = (
            Occurrence(signature, number) for number in count(self._lowest_free.get(signature, 1))
        )
        occurrence = next(each for each in candidates if not self.is_used(each))
        self._lowest_free[signature] = occurrence.number
        return occurrence

    def add(self, action: Action) -> None:
        if isinstance(action, Occurrence):
            self._occurrences[action] += 1
            if action.signature != TAKES:
                self.reached.add(step_slot_digest(action.step))
        elif isinstance(action, Outgoing):
            if self._outbox_size >= (limit := validation.MAX_INBOX_BATCH):
                detail = f"A turn may send, cancel and schedule {limit} messages in all."
                raise TooLarge(detail, limit=limit)
            self._outbox_size += 1

    def remove(self, action: Action) -> None:
        if isinstance(action, Occurrence):
            self._occurrences[action] -= 1
            if action.number < self._lowest_free.get(action.signature, 1):
                self._lowest_free[action.signature] = max(action.number, 1)
        elif isinstance(action, Outgoing):
            self._outbox_size -= 1


@dataclass(eq=False)
class _Entry:
    action: Action
    journal: "Journal"


class Journal:
    """A list of actions that includes those of its child journals. The root has every action."""

    def __init__(
        self,
        parent: "Journal | None" = None,
        scope: str | None = None,
        caller: "Journal | None" = None,
    ) -> None:
        self.parent = parent
        self._caller = caller or parent
        """Includes this journal's chunks, so that it has them in order with its own."""
        self.counts: SharedCounts = parent.counts if parent else SharedCounts()
        self.scope: str = (parent.scope if parent else "") if scope is None else scope
        """Equal steps are numbered within their scope."""
        self.is_open = True
        """Until its work has finished. A task that outlives the work then acts for the parent."""
        self.step_key: str | None = parent.step_key if parent else None
        """The key of the innermost step whose call contains this work."""
        self._entries: dict[_Entry, None] = {}

    @property
    def actions(self) -> list[Action]:
        with self.counts.lock:
            return [entry.action for entry in self._entries]

    def lineage(self) -> Iterator["Journal"]:
        journal: Journal | None = self
        while journal:
            yield journal
            journal = journal.parent

    def _callers(self) -> Iterator["Journal"]:
        journal: Journal | None = self
        while journal:
            yield journal
            journal = journal._caller

    def _holders_of(self, action: Action) -> Iterator["Journal"]:
        return self._callers() if isinstance(action, Emitted) else self.lineage()

    def add(self, action: Action) -> None:
        with self.counts.lock:
            self.counts.add(action)
            entry = _Entry(action, self)
            for journal in self._holders_of(action):
                journal._entries[entry] = None

    def emit(self, chunk: bytes) -> None:
        """No retry skips the handler itself, so only its steps and tasks keep their chunks."""
        if not self.parent:
            self.counts.emit(chunk)
            return
        with self.counts.lock:
            self.counts.emit(chunk)
            lasts = {next(reversed(each._entries), None) for each in self._callers() if each.parent}
            last = lasts.pop()
            if last and not lasts and last.journal is self and isinstance(last.action, Emitted):
                last.action.frames.extend(frames.frame(chunk))
            else:
                self.add(Emitted(bytearray(frames.frame(chunk))))

    def undo(self) -> None:
        """Removes this journal's actions, so that its work can run again.

        Chunks cannot be taken back, so the enclosing work keeps them as its own.
        """
        with self.counts.lock:
            for entry in list(self._entries):
                self.counts.remove(entry.action)
                for journal in entry.journal._holders_of(entry.action):
                    del journal._entries[entry]
                    if journal is self and self._caller and isinstance(entry.action, Emitted):
                        entry.journal = self._caller
                        break

    def dump(self) -> list[list[Any]]:
        """As JSON values. docs/storage.md has the format."""
        return list(map(_as_json, self.actions))

    def replay(self, dumped: list[list[Any]], *, has_run: bool = False) -> None:
        """With `has_run`, the work has just run again, so the stream has its chunks already."""
        with self.counts.lock:
            for each in dumped:
                action = _from_json(*each)
                if isinstance(action, Emitted):
                    if has_run:
                        continue
                    for chunk in frames.split(action.frames):
                        self.counts.emit(chunk)
                if isinstance(action, Occurrence) and self.counts.is_new_step(action):
                    self.counts.step_notes.skip(action.step)
                self.add(action)


def _as_json(action: Action) -> list[Any]:
    match action:
        case Occurrence():
            return ["use", action.signature, action.number]
        case HandedOver():
            return ["handed", action.call]
        case Emitted():
            return ["emit", b64encode(action.frames).decode()]
    fields = outbox.dump(action)
    for name in ("has_new_id", "trace"):
        fields.pop(name, None)
    if "data" in fields:
        fields["data"] = b64encode(fields["data"]).decode()
    return ["outbox", fields]


def _from_json(kind: str, *values: Any) -> Action:
    if kind == "outbox":
        [fields] = values
        data = b64decode(fields.get("data", ""))
        return outbox.read(fields | {"data": data, "trace": tracing.current()}, "journal")
    if kind == "emit":
        return Emitted(bytearray(b64decode(*values)))
    kinds: dict[str, type[Action]] = {"use": Occurrence, "handed": HandedOver}
    return kinds[kind](*values)
