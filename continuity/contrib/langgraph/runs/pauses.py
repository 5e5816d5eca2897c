"""A run that resumes from a pause first notes that checkpoint's pending writes, in each graph.

The note shows which answers have been used since, and undoing the run restores it.
"""

from collections.abc import Iterator

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import INTERRUPT, RESUME

from continuity.contrib.langgraph.operations import PauseReset, Task
from continuity.contrib.langgraph.runs import questions
from continuity.contrib.langgraph.runs.log import RunNote
from continuity.contrib.langgraph.translation import namespace_in, new_writes

PAUSE = "pause"


def note_of(saved: CheckpointTuple) -> RunNote:
    finished = questions.finished_tasks(saved.pending_writes)
    return {
        "kind": PAUSE,
        "namespace": namespace_in(saved.config),
        "checkpoint_id": saved.checkpoint["id"],
        "finished": sorted(finished),
        "paused": [
            list(each)
            for each in saved.pending_writes or ()
            if each[0] not in finished and each[1] in (INTERRUPT, RESUME)
        ],
    }


def as_noted(saved: CheckpointTuple, note: RunNote) -> CheckpointTuple:
    finished = [each for each in saved.pending_writes or () if each[0] in note["finished"]]
    return saved._replace(pending_writes=[*finished, *map(tuple, note["paused"])])


def no_longer_waiting(note: RunNote, newest: CheckpointTuple | None) -> Iterator[str]:
    is_same = newest is not None and newest.checkpoint["id"] == note["checkpoint_id"]
    now = questions.waiting_by_task(newest.pending_writes) if newest and is_same else {}
    for task_id, ids in questions.waiting_by_task(note["paused"]).items():
        yield from (each for each in ids if each not in now.get(task_id, ()))


def reset_to(note: RunNote, serde: SerializerProtocol) -> PauseReset:
    place = note["namespace"], note["checkpoint_id"]
    paused = [
        Task(*place, task_id, "", new_writes(serde, [(channel, value)]))
        for task_id, channel, value in note["paused"]
    ]
    return PauseReset(*place, note["finished"], paused)
