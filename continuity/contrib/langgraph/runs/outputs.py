"""Emits the chunks of the tasks that a retry skips, at the place where those tasks ran.

A task's note has its own chunks and those of all tasks inside it. So only the outermost skipped
task is replayed: when its graph is loaded, or for a @task when its caller has passed the call.
"""

import json
import math
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple

from continuity.contrib.langgraph.runs import questions
from continuity.contrib.langgraph.runs.log import RunNote
from continuity.contrib.turns import Journal


@dataclass(frozen=True)
class Caller:
    graph: str = ""
    """The namespace of the task's graph, or for a @task that of the calling task."""
    scope: str | None = None
    """The scope of the task that runs the subgraph."""
    step: str | None = None
    """The turn's step whose call runs the subgraph."""
    is_of_calls: bool = False
    """Whether the tasks are calls of a @task, and not a graph's nodes."""


@dataclass(frozen=True)
class TaskOutput:
    caller: Caller
    task_id: str
    position: int
    """LangGraph's step number, or for a @task the number of the call."""
    has_returned: bool
    chunks: list[list[Any]]
    """The part of the task's journal that has its chunks."""

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> "TaskOutput":
        parts = json.loads(text)
        return cls(Caller(**parts.pop("caller")), **parts)


class SkippedOutputs:
    """The outputs in one run's notes. Each is replayed at most once."""

    def __init__(self, notes: list[RunNote], root: Journal, streamed: set[str]) -> None:
        """`streamed` has the ids of the tasks whose chunks are in this attempt's stream."""
        self._streamed = streamed
        self._lock = root.counts.lock
        self._by_caller: defaultdict[Caller, list[TaskOutput]] = defaultdict(list)
        # A task that ran again has a newer note, which may have no output.
        latest: dict[str, str | None] = {}
        for note in notes:
            latest.pop(note["scope"], None)
            latest[note["scope"]] = note.get("output")
        outputs = map(TaskOutput.decode, filter(None, latest.values()))
        for output in sorted(outputs, key=lambda each: each.position):
            self._by_caller[output.caller].append(output)

    def note_running(self, task_id: str) -> None:
        self._streamed.add(task_id)

    def replay_run(self, into: Journal) -> None:
        """For a run that has nothing left to do. Its paused tasks do not run again either."""
        for output in self._by_caller.pop(Caller(), ()):
            self._replay(output, into)

    def replay_graph(self, caller: Caller, saved: CheckpointTuple, into: Journal) -> None:
        """For a graph that resumes from this checkpoint."""
        ended = questions.ended_tasks(saved.pending_writes)
        for output in self._by_caller.pop(caller, ()):
            if output.position <= saved.metadata["step"] or output.task_id in ended:
                self._replay(output, into)

    def has_calls(self, namespace: str) -> bool:
        return bool(self._by_caller.get(Caller(namespace, is_of_calls=True)))

    def replay_calls(self, namespace: str, into: Journal, before: float = math.inf) -> None:
        """For the calls of a @task that the task in this namespace has made before that number."""
        with self._lock:
            outputs = self._by_caller.get(Caller(namespace, is_of_calls=True), [])
            while outputs and outputs[0].position < before:
                if (output := outputs.pop(0)).has_returned:
                    self._replay(output, into)

    def _replay(self, output: TaskOutput, into: Journal) -> None:
        # The stream has the chunks already if the handler repeats a run that raised.
        if output.task_id not in self._streamed:
            self._streamed.add(output.task_id)
            into.replay(output.chunks)
