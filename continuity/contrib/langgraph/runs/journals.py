"""What each task of a graph has done to the turn: its steps, sends, cancels, takes and chunks."""

import json
import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from continuity.contrib.langgraph.runs.log import GraphRun, RunLog, RunNote
from continuity.contrib.langgraph.runs.outputs import SkippedOutputs, TaskOutput
from continuity.contrib.turns import Journal, dump_chunks, dump_without_chunks, has_taken_more

JOURNAL = "journal"


@dataclass
class _TaskJournal:
    run_id: str
    journal: Journal
    is_noted: bool = False
    """Whether a stored note has some of this task's actions."""
    owner: str | None = None
    """The enclosing task's scope. Until this task's writes are stored, it reruns with that task."""
    earlier_chunks: list[list[Any]] = field(default_factory=list)
    """Of the task's earlier tries in this run. They include the inner tasks that it now skips."""

    def chunks(self) -> list[list[Any]]:
        return self.earlier_chunks + dump_chunks(self.journal)


class TaskJournals:
    """One attempt's task journals, by scope. A task that runs again undoes its earlier journal."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._by_scope: dict[str, _TaskJournal] = {}
        self._owned: dict[str, dict[str, None]] = {}
        self._streamed: defaultdict[str, set[str]] = defaultdict(set)

    def outputs(self, run: GraphRun, parent: Journal, log: RunLog) -> SkippedOutputs:
        return SkippedOutputs(log.notes_of(run, JOURNAL), parent, self._streamed[run.id])

    def begin(
        self,
        run: GraphRun,
        parent: Journal,
        scope: str,
        owner: str | None = None,
        caller: Journal | None = None,
    ) -> Journal:
        with self._lock:
            before = self._by_scope.get(scope)
            chunks = before.chunks() if before and before.run_id == run.id else []
            if before:
                for each in self._with_owned(scope):
                    self._by_scope[each].journal.undo()
            journal = Journal(parent, scope, caller)
            self._by_scope[scope] = _TaskJournal(
                run.id, journal, bool(before and before.is_noted), owner, chunks
            )
            if owner:
                self._owned.setdefault(owner, {})[scope] = None
            return journal

    def note(self, scope: str, call: object, output: TaskOutput) -> RunNote | None:
        """The note to store with a task's writes. It includes inner tasks with no stored writes."""
        with self._lock:
            work = self._by_scope[scope]
            work.owner = None
            done = {each: self._by_scope[each].journal for each in self._with_owned(scope)}
            dumps = {each: dumped for each in done if (dumped := dump_without_chunks(done[each]))}
            chunks = work.chunks()
            if not (dumps or chunks or call or work.is_noted):
                return None
            work.is_noted = True
            return {
                "kind": JOURNAL,
                "scope": scope,
                "done": json.dumps(dumps),
                "took": any(map(has_taken_more, done.values())),
                "call": call,
                "output": replace(output, chunks=chunks).encode() if chunks else None,
            }

    def replay(self, run: GraphRun, parent: Journal, note: RunNote) -> None:
        """Replays the note without its chunks, which wait for their place in the stream."""
        with self._lock:
            done, scope = json.loads(note["done"]), note["scope"]
            self.begin(run, parent, scope).replay(done.pop(scope, []))
            self._by_scope[scope].is_noted = True
            for inner, dumped in done.items():
                self.begin(run, parent, inner, scope).replay(dumped)

    def undo(self, run: GraphRun) -> None:
        with self._lock:
            for work in self._by_scope.values():
                if work.run_id == run.id:
                    work.journal.undo()

    def _with_owned(self, scope: str) -> list[str]:
        inner = (each for each in self._owned.get(scope, ()) if self._by_scope[each].owner == scope)
        return [scope, *(each for owned in inner for each in self._with_owned(owned))]
