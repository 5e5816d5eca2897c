"""A thread's log of the runs of its latest turn. docs/langgraph.md has the format."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import count
from typing import Any
from uuid import uuid4

from continuity.contrib.langgraph import operations
from continuity.contrib.langgraph.calls import SaverCalls
from continuity.contrib.langgraph.operations import (
    RUNS_ID,
    CheckpointName,
    NewWrite,
    PauseReset,
    Task,
)
from continuity.errors import Unavailable

INPUT, ANSWER, CONTINUE = "input", "answer", "continue"

RunNote = dict[str, Any]


@dataclass
class GraphRun:
    kind: str
    input: str
    """The digest of the run's input."""
    before: str | None
    """The root graph's newest checkpoint when the run began."""
    handed: list[str]
    """The unique ids of the messages that the handler had been given when the run began."""
    step: str | None
    """The turn's step whose call made the run."""
    answered: list[str]
    """Interrupts that had been answered, but that the root graph still listed."""
    questions: list[str] = field(default_factory=list)
    """The interrupts that the run answers."""
    was_begun: bool = False
    """Whether release 0.2.0 began the run, and so left no log."""
    id: str = field(default_factory=lambda: uuid4().hex)

    @property
    def is_late(self) -> bool:
        return self.kind == ANSWER and not self.questions


class RunLog:
    def __init__(self, calls: SaverCalls, identity: str, fencing_token: int) -> None:
        self._calls = calls
        self._identity = identity
        self._fencing_token = fencing_token
        self._numbers = count()
        self._version: str | None = None
        self._notes: list[tuple[str, RunNote]] = []
        self.message: str | None = None
        self.first_step = 0
        """LangGraph's step number just before the turn began."""
        self.runs: list[GraphRun] = []

    def load(self) -> None:
        self._version, self._notes, self.message, self.runs = None, [], None, []
        load = self._calls.pooled_read(operations.LoadRuns(self._identity))
        for task_id, channel, value in load.run():
            content = self._calls.serde.loads_typed(value)
            if task_id:
                self._notes.append((channel, content))
            else:
                log, self._version = json.loads(content), channel
                self.message, self.first_step = log["message"], log["first_step"]
                self.runs = [GraphRun(**each) for each in log["runs"]]

    def notes_of(self, run: GraphRun, kind: str) -> list[RunNote]:
        """Oldest first."""
        return [note for run_id, note in self._notes if run_id == run.id and note["kind"] == kind]

    def new_note(self, run: GraphRun, note: RunNote) -> Task:
        write = NewWrite(0, run.id, self._calls.serde.dumps_typed(note))
        return Task("", RUNS_ID, f"{self._fencing_token:020} {next(self._numbers):09}", "", [write])

    def add_note(self, run: GraphRun, note: RunNote) -> None:
        """Only for code that already runs in one of the backend's threads."""
        self._calls.write(operations.PutWrites(self._identity, None, self.new_note(run, note)))

    def store(
        self,
        message: str,
        runs: list[GraphRun],
        undone: Sequence[CheckpointName] = (),
        resets: Sequence[PauseReset] = (),
    ) -> None:
        """Replaces the log, and deletes the notes of all runs that are not in it."""
        log = {"message": message, "first_step": self.first_step, "runs": list(map(asdict, runs))}
        revise = operations.ReviseRuns(
            *(self._identity, None, self._version, version := uuid4().hex),
            self._calls.serde.dumps_typed(json.dumps(log).encode()),
            *([each.id for each in runs], list(undone), list(resets)),
            messages=sorted({message}.union(*(each.handed for each in runs))),
            began_at=[each.before for each in runs],
        )
        if not self._calls.pooled_write(revise).run():
            raise Unavailable(f"The runs of {self._identity!r} changed while this one began.")
        self._version, self.message, self.runs = version, message, runs
