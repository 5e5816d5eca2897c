"""What earlier attempts' runs have left in a thread."""

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple

from continuity.contrib.langgraph.operations import CheckpointName, PauseReset
from continuity.contrib.langgraph.runs import pauses, questions
from continuity.contrib.langgraph.runs.log import GraphRun, RunLog
from continuity.contrib.langgraph.runs.run_hooks import RUN
from continuity.contrib.langgraph.saver import ContinuitySaver
from continuity.contrib.langgraph.translation import namespace_in


@dataclass(frozen=True)
class CheckpointSummary:
    namespace: str
    id: str
    run_id: object
    is_update: bool


@dataclass(frozen=True)
class CheckpointsSince:
    """The checkpoints that were stored after a run began, newest first."""

    checkpoints: list[CheckpointSummary]
    is_whole: bool
    """False if the checkpoint that the run began at has been removed."""

    def last_of(self, run: GraphRun) -> str | None:
        """The id of the run's last checkpoint in the root graph."""
        own = (each.id for each in self.checkpoints if each.run_id == run.id and not each.namespace)
        return next(own, None)

    def by_others_than(self, runs: Sequence[GraphRun]) -> list[CheckpointSummary]:
        ids = {each.id for each in runs}
        return [each for each in self.checkpoints if each.run_id not in ids and not each.namespace]


@dataclass(frozen=True)
class ThreadHistory:
    saver: ContinuitySaver
    config: RunnableConfig
    log: RunLog

    def get(self, namespace: str = "", checkpoint_id: str | None = None) -> CheckpointTuple | None:
        thread = self.config["configurable"]
        place = {"checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}
        return self.saver.get_tuple({"configurable": {**thread, **place}})

    def since(self, run: GraphRun) -> CheckpointsSince:
        found: list[CheckpointSummary] = []
        for each in self.saver.list({"configurable": self.config["configurable"]}):
            name = namespace_in(each.config), each.checkpoint["id"]
            if name == ("", run.before):
                return CheckpointsSince(found, True)
            is_update = each.metadata.get("source") == "update"
            found.append(CheckpointSummary(*name, each.metadata.get(RUN), is_update))
        return CheckpointsSince(found, run.before is None)

    def end_of(
        self, run: GraphRun, since: CheckpointsSince, later: Sequence[GraphRun]
    ) -> CheckpointTuple | None:
        """The root graph's checkpoint at the end of this run, as it was before the later runs."""
        if (last := since.last_of(run) or run.before) is None:
            return None
        notes = (note for each in later for note in self.log.notes_of(each, pauses.PAUSE))
        note = next((each for each in notes if each["checkpoint_id"] == last), None)
        if (saved := self.get("", last)) is None:
            return self.get()
        return pauses.as_noted(saved, note) if note else saved

    def answered(self, run: GraphRun, newest: CheckpointTuple | None) -> list[str]:
        """The interrupts that the root graph still lists, though their answers have been used.

        A subgraph that fails or is killed leaves its parent's copy of an interrupt behind.
        """
        waiting, used = questions.waiting_in(newest), set(run.answered)
        if given := set(waiting) & set(run.questions):
            for note in self.log.notes_of(run, pauses.PAUSE):
                now = self.get(note["namespace"]) if note["namespace"] else newest
                used |= given & set(pauses.no_longer_waiting(note, now))
        return [each for each in waiting if each in used]

    def undoing(
        self, runs: Sequence[GraphRun]
    ) -> tuple[list[CheckpointName], list[PauseReset]] | None:
        """The checkpoints to delete and the pauses to restore, in order to undo these runs.

        None if another writer has built on the runs, or has pruned the checkpoint before them.
        """
        since, ids = self.since(runs[0]), {each.id for each in runs}
        if not since.is_whole or since.by_others_than(runs):
            return None
        undone = [(each.namespace, each.id) for each in since.checkpoints if each.run_id in ids]
        resets: dict[CheckpointName, PauseReset] = {}
        for note in (note for each in runs for note in self.log.notes_of(each, pauses.PAUSE)):
            if (name := (note["namespace"], note["checkpoint_id"])) not in (*undone, *resets):
                if self.get(*name) is None:
                    return None
                resets[name] = pauses.reset_to(note, self.saver.serde)
        return undone, list(resets.values())
