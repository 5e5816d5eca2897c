"""What each of a graph's tasks has done to the turn: its steps, sends, cancels and takes."""

import json
import threading
from dataclasses import dataclass

from continuity.contrib.langgraph.runs.log import GraphRun, RunNote
from continuity.contrib.turns import Journal, has_taken_more

JOURNAL = "journal"


@dataclass
class _TaskJournal:
    run_id: str
    journal: Journal
    is_noted: bool = False
    """Whether a stored note has some of this task's actions."""
    owner: str | None = None
    """The enclosing task's scope. Until this task's writes are stored, it reruns with that task."""


class TaskJournals:
    """One attempt's task journals, by scope. A task that runs again undoes its earlier journal."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._by_scope: dict[str, _TaskJournal] = {}
        self._owned: dict[str, dict[str, None]] = {}

    def begin(
        self, run: GraphRun, parent: Journal, scope: str, owner: str | None = None
    ) -> Journal:
        with self._lock:
            if before := self._by_scope.get(scope):
                for each in self._with_owned(scope):
                    self._by_scope[each].journal.undo()
            journal = Journal(parent, scope)
            self._by_scope[scope] = _TaskJournal(
                run.id, journal, bool(before and before.is_noted), owner
            )
            if owner:
                self._owned.setdefault(owner, {})[scope] = None
            return journal

    def note(self, scope: str, call: object) -> RunNote | None:
        """The note to store with a task's writes. It includes inner tasks with no stored writes."""
        with self._lock:
            work = self._by_scope[scope]
            work.owner = None
            done = {each: self._by_scope[each].journal for each in self._with_owned(scope)}
            dumps = {each: dumped for each, journal in done.items() if (dumped := journal.dump())}
            if not (dumps or call or work.is_noted):
                return None
            work.is_noted = True
            return {
                "kind": JOURNAL,
                "scope": scope,
                "done": json.dumps(dumps),
                "took": any(map(has_taken_more, done.values())),
                "call": call,
            }

    def replay(self, run: GraphRun, parent: Journal, note: RunNote) -> None:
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
