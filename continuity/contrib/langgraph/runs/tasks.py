"""Follows a run's tasks through LangChain's callbacks, and gives each a scope and a journal.

A scope names a task by its place in the turn. LangGraph's own task ids are not stable: they change
when a checkpoint is lost or undone, and inside a node that a RetryPolicy runs again.
"""

import hashlib
import json
import math
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.config import get_config
from langgraph.constants import START

from continuity.concurrency.latch import Latch
from continuity.contrib.langgraph.internals import task_call_counter, task_call_number
from continuity.contrib.langgraph.operations import Task
from continuity.contrib.langgraph.runs.in_turn import TurnView
from continuity.contrib.langgraph.runs.journals import JOURNAL, TaskJournals
from continuity.contrib.langgraph.runs.log import GraphRun, RunLog, RunNote
from continuity.contrib.langgraph.runs.outputs import Caller, TaskOutput
from continuity.contrib.langgraph.translation import namespace_in
from continuity.contrib.turns import (
    Journal,
    current_journal,
    enclosing_journal,
    enclosing_step_name,
)
from continuity.contrib.verdicts import Verdict, verdict_in

NAMESPACE = "langgraph_checkpoint_ns"
SUBGRAPHS, CALLS = "subgraphs", "calls"


class EndRun(BaseException):
    """Carries a verdict past ToolNode's error handling and a RetryPolicy, which catch Exception."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict


@dataclass
class CallCounts:
    """LangGraph numbers a task's subgraphs and its @task calls, and keeps counting in a retry."""

    retries: int = 0
    before: Counter[str] = field(default_factory=Counter)
    seen: Counter[str] = field(default_factory=Counter)

    def place_of(self, kind: str, number: int) -> int:
        self.seen[kind] = max(self.seen[kind], number + 1)
        return number - self.before[kind]

    def for_retry(self) -> "CallCounts":
        return CallCounts(self.retries + 1, self.seen.copy(), self.seen)


@dataclass
class RunningTask:
    namespace: str
    journal: Journal
    is_stored: bool
    """Whether the task's writes are stored in the turn's thread."""
    counts: CallCounts
    callback_run: UUID | None
    """None once the task has ended."""
    call: list[Any] | None = None
    """For a call of a @task: its caller's scope, its caller's retries, and its number."""
    output: TaskOutput | None = None
    """Where a stored task's chunks belong. The chunks themselves are in its journal."""
    calls_made: Callable[[], float] = lambda: math.inf
    """How many @task calls it has made. That is known only once it has used the turn."""
    noted: tuple[RunNote, Task] | None = None


class TaskTracker(BaseCallbackHandler):
    run_inline = raise_error = True
    ignore_llm = ignore_chat_model = ignore_custom_event = True

    def __init__(self, turn: TurnView, run: GraphRun, journals: TaskJournals, log: RunLog) -> None:
        self._turn = turn
        self._run = run
        self._journals = journals
        self._log = log
        self._outputs = journals.outputs(run, turn.journal, log)
        self.has_input = Latch()
        """Set once a node begins. The checkpoint with the run's input is stored by then."""
        # A skipped call triggers no callback, so count the calls in the stored notes.
        self._calls_made: Counter[tuple[str, int]] = Counter()
        for note in log.notes_of(run, JOURNAL):
            if note["call"]:
                scope, retries, number = note["call"]
                self._calls_made[scope, retries] = max(self._calls_made[scope, retries], number + 1)
        self._lock = threading.RLock()
        self._by_namespace: dict[str, RunningTask] = {}
        self._stored_graphs: set[str] = set()
        self._by_id: dict[str, RunningTask] = {}
        self._by_step: dict[tuple[str, int], list[str]] = {}
        self._by_callback_run: dict[UUID | None, RunningTask] = {}

    def find_journal(self) -> Journal | None:
        try:
            config = get_config()
        except RuntimeError:
            return None
        if (task := self._task_in(config)) is None:
            return None
        if task.callback_run and self._outputs.has_calls(task.namespace):
            # The task may be about to emit. Nothing has told us of the calls that it has skipped.
            task.calls_made = task_call_counter(config)
            self._outputs.replay_calls(task.namespace, task.journal, task.calls_made())
        return task.journal

    def replay_output(self, config: RunnableConfig, saved: CheckpointTuple) -> None:
        """Emits the chunks of the tasks that a graph skips when it resumes from this checkpoint."""
        caller = self._caller_of(namespace_in(config), self._task_in(config))
        self._outputs.replay_graph(caller, saved, current_journal(self._turn.turn))

    def note_of(self, task_id: str) -> Task | None:
        """The note to store with the writes of a task that has ended, if it needs a note."""
        if (task := self._by_id.get(task_id)) is None or task.callback_run:
            return None
        assert task.output
        with self._lock:
            if (note := self._journals.note(task.journal.scope, task.call, task.output)) is None:
                return None
            # The task's writes and its checkpoint both carry the note. One key stores it once.
            if task.noted is None or task.noted[0] != note:
                task.noted = note, self._log.new_note(self._run, note)
            return task.noted[1]

    def notes_up_to(self, graph: str, step: int) -> list[Task]:
        """With durability="exit", a subgraph stores one checkpoint for several steps."""
        with self._lock:
            steps = [each for each in self._by_step if each[0] == graph and each[1] <= step]
            ids = dict.fromkeys(task_id for each in steps for task_id in self._by_step.pop(each))
        return list(filter(None, map(self.note_of, ids)))

    def add_subgraph(self, graph: str) -> None:
        """Notes a subgraph that is stored in the turn's thread, even if it starts no task."""
        outer, number = _split_number(graph)
        with self._lock:
            self._stored_graphs.add(graph)
            if task := self._by_namespace.get(outer):
                task.counts.place_of(SUBGRAPHS, number)

    def on_chain_start(
        self,
        serialized: Any,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **details: Any,
    ) -> None:
        metadata = metadata or {}
        with self._lock:
            task = self._by_callback_run.get(parent_run_id)
            if NAMESPACE in metadata:
                known = self._by_namespace.get(metadata[NAMESPACE])
                is_node = details.get("name") == metadata.get("langgraph_node")
                if is_node and not (known and known.callback_run):
                    task = self._begin(run_id, metadata, task, known)
            if task:
                self._by_callback_run[run_id] = task

    def on_tool_start(
        self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **details: Any
    ) -> None:
        if task := self._by_callback_run.get(parent_run_id):
            self._by_callback_run[run_id] = task

    on_retriever_start = on_tool_start

    def on_chain_end(self, *_: Any, run_id: UUID, **details: Any) -> None:
        self._end(run_id, has_returned=True)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        if self._end(run_id, has_returned=False):
            self.on_tool_error(error)

    def on_tool_error(self, error: BaseException, **details: Any) -> None:
        if isinstance(error, Exception) and (verdict := verdict_in(error)):
            raise EndRun(verdict)

    def _end(self, callback_run: UUID, *, has_returned: bool) -> bool:
        """Returns whether the callback's run is that of a task."""
        task = self._by_callback_run.get(callback_run)
        if task is None or task.callback_run != callback_run:
            return False
        self._outputs.replay_calls(task.namespace, task.journal, task.calls_made())
        task.output = task.output and replace(task.output, has_returned=has_returned)
        task.callback_run = None
        return True

    def _begin(
        self,
        callback_run: UUID,
        metadata: dict[str, Any],
        outer: RunningTask | None,
        before: RunningTask | None,
    ) -> RunningTask:
        graph, _, name = (namespace := metadata[NAMESPACE]).rpartition("|")
        counts = before.counts.for_retry() if before else CallCounts()
        if metadata["langgraph_node"] != START:
            self.has_input.set()
        caller = enclosing_journal(self._turn.turn) if outer else self._turn.journal
        if outer and outer.journal not in caller.lineage():
            caller = outer.journal
        if outer is None or self._is_stored(graph, metadata, outer):
            scope = self._scope_of(graph, metadata, outer)
            owner = outer.journal.scope if outer else None
            journal = self._journals.begin(self._run, self._turn.journal, scope, owner, caller)
            counts.seen |= Counter({CALLS: self._calls_made[scope, counts.retries]})
            task = RunningTask(namespace, journal, True, counts, callback_run)
            self._by_id[task_id := name.rpartition(":")[2]] = task
            self._outputs.note_running(task_id)
            if outer and (number := task_call_number(metadata)) is not None:
                task.call = [owner, outer.counts.retries, number]
                place = Caller(outer.namespace, is_of_calls=True)
                self._outputs.replay_calls(outer.namespace, caller, number)
            else:
                place, number = self._caller_of(graph, outer), metadata["langgraph_step"]
                self._by_step.setdefault((graph, number), []).append(task_id)
            task.output = TaskOutput(place, task_id, number, False, [])
        else:
            # A retry never skips this task alone, so it is part of the task or step that runs it.
            task = RunningTask(namespace, Journal(caller), False, counts, callback_run)
        if before:
            before.journal.undo()
        self._by_namespace[namespace] = task
        return task

    def _task_in(self, config: RunnableConfig) -> RunningTask | None:
        return self._by_namespace.get(config.get("metadata", {}).get(NAMESPACE, ""))

    def _caller_of(self, graph: str, outer: RunningTask | None) -> Caller:
        if outer is None:
            return Caller()
        return Caller(graph, outer.journal.scope, enclosing_step_name(self._turn.turn))

    def _is_stored(self, graph: str, metadata: dict[str, Any], outer: RunningTask) -> bool:
        is_call = task_call_number(metadata) is not None
        return outer.is_stored and (is_call or graph in self._stored_graphs)

    def _scope_of(self, graph: str, metadata: dict[str, Any], outer: RunningTask | None) -> str:
        step, path = metadata["langgraph_step"], metadata["langgraph_path"]
        if outer is None:
            place = [step - self._log.first_step, path]
        elif (call := task_call_number(metadata)) is not None:
            place = [outer.journal.scope, outer.counts.place_of(CALLS, call)]
        else:
            number = outer.counts.place_of(SUBGRAPHS, _split_number(graph)[1])
            place = [outer.journal.scope, number, step, path]
        # Recorded steps depend on this for ever.
        text = json.dumps([metadata["langgraph_node"], *place], default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:32]


def _split_number(graph: str) -> tuple[str, int]:
    """The namespace of a task's second subgraph ends with |1."""
    outer, _, last = graph.rpartition("|")
    return (outer, int(last)) if outer and last.isdecimal() else (graph, 0)
