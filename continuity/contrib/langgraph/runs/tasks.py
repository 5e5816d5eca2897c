"""Follows a run's tasks through LangChain's callbacks, and gives each a scope and a journal.

A scope names a task by its place in the turn. LangGraph's own task ids are not stable: they change
when a checkpoint is lost or undone, and inside a node that a RetryPolicy runs again.
"""

import hashlib
import json
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.config import get_config

from continuity.contrib.langgraph.internals import task_call_number
from continuity.contrib.langgraph.operations import Task
from continuity.contrib.langgraph.runs.in_turn import TurnView
from continuity.contrib.langgraph.runs.journals import JOURNAL, TaskJournals
from continuity.contrib.langgraph.runs.log import GraphRun, RunLog
from continuity.contrib.turns import Journal, enclosing_journal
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
    journal: Journal
    is_stored: bool
    """Whether the task's writes are stored in the turn's thread."""
    counts: CallCounts
    callback_run: UUID | None
    """None once the task has ended."""
    call: list[Any] | None = None
    """For a call of a @task: its caller's scope, its caller's retries, and its number."""


class TaskTracker(BaseCallbackHandler):
    run_inline = raise_error = True
    ignore_llm = ignore_chat_model = ignore_custom_event = True

    def __init__(self, turn: TurnView, run: GraphRun, journals: TaskJournals, log: RunLog) -> None:
        self._turn = turn
        self._run = run
        self._journals = journals
        self._log = log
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
        with suppress(RuntimeError):
            task = self._by_namespace.get(get_config().get("metadata", {}).get(NAMESPACE, ""))
            return task.journal if task else None
        return None

    def note_of(self, task_id: str) -> Task | None:
        """The note to store with the writes of a task that has ended, if it needs a note."""
        if (task := self._by_id.get(task_id)) is None or task.callback_run:
            return None
        note = self._journals.note(task.journal.scope, task.call)
        return self._log.new_note(self._run, note) if note else None

    def notes_of_step(self, graph: str, step: int) -> list[Task]:
        with self._lock:
            ids = dict.fromkeys(self._by_step.pop((graph, step), ()))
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
        if (task := self._by_callback_run.get(run_id)) and task.callback_run == run_id:
            task.callback_run = None

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **details: Any) -> None:
        is_task = (task := self._by_callback_run.get(run_id)) and task.callback_run == run_id
        self.on_chain_end(run_id=run_id)
        if is_task:
            self.on_tool_error(error)

    def on_tool_error(self, error: BaseException, **details: Any) -> None:
        if isinstance(error, Exception) and (verdict := verdict_in(error)):
            raise EndRun(verdict)

    def _begin(
        self,
        callback_run: UUID,
        metadata: dict[str, Any],
        outer: RunningTask | None,
        before: RunningTask | None,
    ) -> RunningTask:
        graph, _, name = (namespace := metadata[NAMESPACE]).rpartition("|")
        counts = before.counts.for_retry() if before else CallCounts()
        if before:
            before.journal.undo()
        if outer is None or self._is_stored(graph, metadata, outer):
            scope = self._scope_of(graph, metadata, outer)
            owner = outer.journal.scope if outer else None
            journal = self._journals.begin(self._run, self._turn.journal, scope, owner)
            counts.seen |= Counter({CALLS: self._calls_made[scope, counts.retries]})
            task = RunningTask(journal, True, counts, callback_run)
            if outer and (number := task_call_number(metadata)) is not None:
                task.call = [owner, outer.counts.retries, number]
            self._by_id[task_id := name.rpartition(":")[2]] = task
            self._by_step.setdefault((graph, metadata["langgraph_step"]), []).append(task_id)
        else:
            # A retry never skips this task alone, so it is part of the task or step that runs it.
            call = enclosing_journal(self._turn.turn)
            journal = Journal(call if outer.journal in call.lineage() else outer.journal)
            task = RunningTask(journal, False, counts, callback_run)
        self._by_namespace[namespace] = task
        return task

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
