"""Matches an attempt's runs with the runs of earlier attempts.

The nth run resumes the earlier nth run if both have the same input. Otherwise that earlier run and
all later runs are undone. So the thread ends up with the runs of one attempt, each once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Command, StateSnapshot

from continuity.contrib.langgraph.runs import inputs, questions, tool_results
from continuity.contrib.langgraph.runs.history import ThreadHistory
from continuity.contrib.langgraph.runs.in_turn import TurnView
from continuity.contrib.langgraph.runs.journals import JOURNAL, TaskJournals
from continuity.contrib.langgraph.runs.log import ANSWER, CONTINUE, INPUT, GraphRun, RunLog
from continuity.contrib.langgraph.runs.run_hooks import RUN, RunHooks
from continuity.contrib.langgraph.runs.states import States
from continuity.contrib.langgraph.runs.tasks import TaskTracker

# In the metadata of each checkpoint that a message's run stores.
MESSAGE = "continuity_message"


@dataclass
class TurnRuns:
    log: RunLog
    journals: TaskJournals = field(default_factory=TaskJournals)
    taken: dict[int, list[str]] = field(default_factory=dict)
    made: list[GraphRun] = field(default_factory=list)
    """The runs that have returned. A run that raised is not counted."""
    replayed: set[str] = field(default_factory=set)
    """The ids of the runs whose journals are part of this attempt."""
    first_asked: list[str] | None = None
    """The interrupts that were waiting when the message's first answer was first tried."""
    late_answers: dict[str | None, Any] = field(default_factory=dict)
    is_running: Lock = field(default_factory=Lock)


@dataclass(frozen=True)
class Invocation:
    given: Any
    hooks: RunHooks


@dataclass(frozen=True)
class FinishedRun:
    """The result of a run that has nothing left to do."""

    result: Any


class Planner:
    """Decides what one call of run_turn() has to do. Its methods block."""

    run: GraphRun

    def __init__(
        self, runs: TurnRuns, turn: TurnView, history: ThreadHistory, states: States, given: Any
    ) -> None:
        self._runs = runs
        self._log = runs.log
        self._turn = turn
        self._history = history
        self._states = states
        self._given = given
        self._kind = ANSWER if isinstance(given, Command) else CONTINUE if given is None else INPUT
        self._digest = inputs.digest_of(given)
        self._earlier: list[GraphRun] = []
        self._newest: CheckpointTuple | None = None
        self._answered: list[str] = []
        self._has_no_log = False

    def load(self) -> list[str] | None:
        """Loads the thread. Returns its waiting interrupts if the caller must record them."""
        self._log.load()
        made, runs = self._runs.made, self._own_runs()
        self._has_no_log = self._log.message is None or any(each.was_begun for each in made)
        earlier = runs[len(made) :]
        # A retry skips a recorded step's call, and with it the runs that the call made.
        while earlier and earlier[0].step not in (None, self._turn.step):
            made.append(earlier.pop(0))
        last = self._log.runs[-1] if self._log.runs else None
        if earlier and not self._is_same(earlier):
            if self._undo(earlier):
                last = replace(earlier[0], questions=[])
            earlier = []
        self._earlier, self._newest = earlier, self._history.get()
        self._answered = self._history.answered(last, self._newest) if last else []
        is_first_answer = self._kind == ANSWER and self._is_first
        return self._waiting() if is_first_answer and self._runs.first_asked is None else None

    @property
    def _is_first(self) -> bool:
        """True if no earlier run can be undone, which would give the interrupts new ids."""
        return all(each.was_begun for each in self._runs.made)

    def _waiting(self) -> list[str]:
        waiting = questions.waiting_in(self._newest)
        if waiting and self._has_no_log:
            outdated = set(_outdated_copies(self._states.at(self._newest, subgraphs=True)))
            return [each for each in waiting if each not in outdated]
        return [each for each in waiting if each not in self._answered]

    def decide(self) -> Invocation | FinishedRun:
        return (self._earlier and self._resume_earlier(*self._earlier)) or self._begin()

    def finish(self) -> None:
        self._runs.made.append(self.run)
        if self._kind == ANSWER:
            self._runs.late_answers = questions.late_in(self._given.resume, self.run.questions)

    def _own_runs(self) -> list[GraphRun]:
        """This message's runs, including any made by a turn that took it and then put it back."""
        runs, unique_id = self._log.runs, self._turn.unique_id
        if self._log.message == unique_id:
            return list(runs)
        first = next((n for n, each in enumerate(runs) if unique_id in each.handed), len(runs))
        return runs[first:]

    def _is_same(self, earlier: list[GraphRun]) -> bool:
        # Messages that take_more() gave in a node belong to the turn that called it.
        notes = (note for each in earlier for note in self._log.notes_of(each, JOURNAL))
        if self._log.message != self._turn.unique_id and any(note["took"] for note in notes):
            return False
        return earlier[0].input == self._digest

    def _undo(self, runs: list[GraphRun]) -> bool:
        # A recorded step is skipped in a retry, so nothing would redo its run.
        unrecorded = None, self._turn.step if self._log.message == self._turn.unique_id else None
        if any(each.step not in unrecorded for each in runs):
            return False
        if (undoing := self._history.undoing(runs)) is None:
            return False
        for each in runs:
            self._runs.journals.undo(each)
        # This placeholder describes the restored state, until the next run is logged.
        blank = GraphRun(ANSWER, "", runs[0].before, [], None, runs[0].answered)
        self._log.store(self._turn.unique_id, [*self._runs.made, blank], *undoing)
        return True

    def _resume_earlier(self, run: GraphRun, *later: GraphRun) -> Invocation | FinishedRun | None:
        """Resumes an earlier attempt's run, or returns None if the run has to start again."""
        since = self._history.since(run)
        others = since.by_others_than([run, *later])
        if run.kind == INPUT and not (later or run.was_begun or since.last_of(run)):
            return None
        self.run = run = replace(run, handed=self._turn.handed())
        outcome = None
        if later or others or run.is_late:
            end = self._history.end_of(run, since, later)
            if later or run.is_late or self._has_ended(end):
                answered = [*run.answered, *run.questions]
                outcome = FinishedRun(self._states.result_at(end, answered))
            elif not all(each.is_update for each in others):
                return None
        self._store([run, *later])
        if run.id not in self._runs.replayed:
            for note in self._log.notes_of(run, JOURNAL):
                self._runs.journals.replay(run, self._turn.journal, note)
        self._runs.replayed.add(run.id)
        if isinstance(plan := outcome or self._resume(), FinishedRun):
            journal = self._turn.journal
            self._runs.journals.outputs(run, journal, self._log).replay_run(journal)
        return plan

    def _begin(self) -> Invocation | FinishedRun:
        made, newest, turn = self._runs.made, self._newest, self._turn
        metadata: Mapping[str, Any] = newest.metadata if newest else {}
        before = newest.checkpoint["id"] if newest else None
        run = GraphRun(self._kind, self._digest, before, turn.handed(), turn.step, self._answered)
        if self._kind == ANSWER:
            run.questions = questions.answered_by(self._given.resume, self._open_questions())
        elif self._kind == INPUT and not made:
            run.was_begun = metadata.get(MESSAGE) == turn.unique_id and RUN not in metadata
        if self._log.message != turn.unique_id:
            self._log.first_step = metadata.get("step", -2)
        self.run = run
        self._runs.replayed.add(run.id)
        # A late answer keeps another message's log, so that the other message can still resume.
        if not run.is_late or made or self._log.message == turn.unique_id:
            self._store([run])
        if run.is_late:
            return FinishedRun(self._states.result_at(newest, self._answered))
        if run.kind == INPUT and not run.was_begun:
            completed = tool_results.in_root(self._states, newest, self._given)
            return self._invoke(self._given, completed)
        return self._resume()

    def _open_questions(self) -> list[str]:
        waiting, asked = self._waiting(), self._runs.first_asked
        if asked is None or not self._is_first:
            return waiting
        # With no log, an interrupt that no longer waits was answered by an earlier attempt.
        return asked if self._has_no_log else [each for each in asked if each in waiting]

    def _resume(self) -> Invocation | FinishedRun:
        run, newest = self.run, self._newest
        if ids := [each for each in self._waiting() if each in run.questions]:
            return self._invoke(Command(resume=questions.answers_for(self._given.resume, ids)))
        if run.kind != CONTINUE and newest and self._states.is_paused(newest, run.questions):
            return FinishedRun(self._states.result_at(newest, self._answered))
        return self._invoke(None)

    def _has_ended(self, saved: CheckpointTuple | None) -> bool:
        if saved is None or not self._states.at(saved).tasks:
            return True
        return self._states.is_paused(saved, self.run.questions)

    def _invoke(self, given: Any, completed: tool_results.Completed | None = None) -> Invocation:
        tracker = TaskTracker(self._turn, self.run, self._runs.journals, self._log)
        hooks = RunHooks(self._turn.turn, self.run, self._log, tracker, self._states, completed)
        return Invocation(given, hooks)

    def _store(self, runs: list[GraphRun]) -> None:
        runs = [*self._runs.made, *runs]
        if (self._log.message, self._log.runs) != (self._turn.unique_id, runs):
            self._log.store(self._turn.unique_id, runs)


def _outdated_copies(state: StateSnapshot) -> Iterator[str]:
    """The interrupts that a task still lists, though its subgraph has moved on to others."""
    for task in state.tasks:
        if isinstance(inner := task.state, StateSnapshot) and inner.interrupts:
            asked = {each.id for each in inner.interrupts}
            yield from (each.id for each in task.interrupts if each.id not in asked)
            yield from _outdated_copies(inner)
