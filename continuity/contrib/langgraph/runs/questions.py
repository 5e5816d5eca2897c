"""Finds the waiting interrupts in a checkpoint's pending writes, and matches answers to them."""

from collections.abc import Collection, Iterable
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple, PendingWrite
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT, RESUME, TASKS

from continuity.contrib.langgraph.internals import (
    HANDLED_ERROR,
    INTERRUPT_ID,
    TRIGGER_PREFIX,
    interrupt_id,
)
from continuity.contrib.langgraph.translation import namespace_in
from continuity.protocol import validation

# A task has finished once it has a write to any other channel.
CONTROL_CHANNELS = frozenset((ERROR, HANDLED_ERROR, INTERRUPT, RESUME))


def finished_tasks(writes: Iterable[PendingWrite] | None) -> set[str]:
    return {task_id for task_id, channel, _ in writes or () if channel not in CONTROL_CHANNELS}


def ended_tasks(writes: list[PendingWrite] | None) -> set[str]:
    """The tasks that do not run again: they have finished, or a handler has their error."""
    return finished_tasks(writes) | {each[0] for each in writes or () if each[1] == HANDLED_ERROR}


def waiting_by_task(writes: list[PendingWrite] | None) -> dict[str, list[str]]:
    """The waiting interrupts' ids, by task. A task that runs a subgraph repeats the subgraph's."""
    over = ended_tasks(writes)
    return {
        task_id: [each.id for each in value]
        for task_id, channel, value in writes or ()
        if channel == INTERRUPT and task_id not in over
    }


def waiting_in(saved: CheckpointTuple | None) -> list[str]:
    by_task = waiting_by_task(saved and saved.pending_writes)
    return list(dict.fromkeys(each for ids in by_task.values() for each in ids))


def _is_map(resume: object) -> bool:
    """Whether `resume` maps ids to answers. Like LangGraph, this checks only the keys' shape."""
    return isinstance(resume, dict) and all(
        isinstance(key, str) and INTERRUPT_ID.fullmatch(key) for key in resume
    )


def answered_by(resume: Any, waiting: list[str]) -> list[str]:
    if _is_map(resume):
        return [each for each in waiting if each in resume]
    if len(waiting) > 1:
        raise validation.invalid("resume", "must map ids to answers: several interrupts wait")
    return waiting


def answers_for(resume: Any, ids: Iterable[str]) -> dict[str, Any]:
    return {each: resume[each] if _is_map(resume) else resume for each in ids}


def late_in(resume: Any, answered: Collection[str]) -> dict[str | None, Any]:
    if _is_map(resume) and resume:
        return {each: answer for each, answer in resume.items() if each not in answered}
    return {} if answered else {None: resume}


def without_stale_answers(saved: CheckpointTuple, root_nodes: Iterable[str]) -> CheckpointTuple:
    """Drops the answers that another run stored for interrupts that are still waiting.

    A task that failed keeps its answer, and would apply the next answer to its next interrupt.
    LangGraph also keeps an answer without an id for whichever task interrupts next.
    """
    writes, kept = saved.pending_writes or [], []
    waiting, finished = waiting_by_task(writes), finished_tasks(writes)
    for task_id, channel, value in writes:
        if channel != RESUME or task_id in finished:
            kept.append((task_id, channel, value))
        elif task_id in waiting:
            namespaces = _possible_namespaces(saved, root_nodes, task_id)
            asked = (
                answers
                for answers in range(len(value))
                if any(interrupt_id(each, answers) in waiting[task_id] for each in namespaces)
            )
            kept.append((task_id, channel, value[: next(asked, None)]))
    return saved._replace(pending_writes=kept)


def _possible_namespaces(saved: CheckpointTuple, root_nodes: Iterable[str], task: str) -> list[str]:
    """One namespace for each node, because a write does not say which node its task runs."""
    names = {
        *root_nodes,
        *(each.removeprefix(TRIGGER_PREFIX) for each in saved.checkpoint["channel_versions"]),
        *(send.node for send in saved.checkpoint["channel_values"].get(TASKS, ())),
    }
    outer = namespace_in(saved.config)
    return [f"{outer}|{name}:{task}" if outer else f"{name}:{task}" for name in names]
