"""Reads another saver's threads, without keeping more than one checkpoint in memory."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from continuity.contrib.langgraph import translation as translate
from continuity.contrib.langgraph.internals import query_postgres_saver
from continuity.contrib.langgraph.operations import CheckpointName
from continuity.protocol import validation


class SourceSaver:
    def __init__(self, saver: BaseCheckpointSaver[Any]) -> None:
        self._saver = saver

    def thread_ids(self) -> list[object]:
        found = (translate.setting(each.config, "thread_id") for each in self._saver.list(None))
        return list(dict.fromkeys(found))

    def names(self, thread_id: object) -> list[CheckpointName]:
        """Oldest first. Each namespace keeps the saver's own order, whatever its ids are."""
        by_namespace = defaultdict(list)
        for name in self._newest_first(thread_id):
            by_namespace[name[0]].append(name)
        return list(heapq.merge(*map(reversed, by_namespace.values()), key=lambda name: name[1]))

    def load(self, thread_id: object, name: CheckpointName) -> CheckpointTuple | None:
        return self._saver.get_tuple(translate.address({"thread_id": thread_id}, *name))

    def task_paths(self, thread_id: object, found: CheckpointTuple) -> dict[str, str]:
        """A saver does not return its task paths, so make up paths that sort in the same order."""
        tasks = dict.fromkeys(task_id for task_id, _, _ in found.pending_writes or ())
        return {task_id: f"{place:09}" for place, task_id in enumerate(tasks)}

    def _newest_first(self, thread_id: object) -> Iterable[CheckpointName]:
        for each in self._saver.list({"configurable": {"thread_id": thread_id}}):
            yield translate.namespace_in(each.config), each.checkpoint["id"]


class PostgresSourceSaver(SourceSaver):
    """Uses SQL, because PostgresSaver.list() fetches every value before it yields anything."""

    def thread_ids(self) -> list[object]:
        sql = "SELECT DISTINCT thread_id FROM checkpoints"
        return [each for (each,) in query_postgres_saver(self._saver, sql)]

    def task_paths(self, thread_id: object, found: CheckpointTuple) -> dict[str, str]:
        place = str(thread_id), translate.namespace_in(found.config), found.checkpoint["id"]
        sql = (
            "SELECT task_id, task_path FROM checkpoint_writes "
            "WHERE thread_id = %s AND checkpoint_ns = %s AND checkpoint_id = %s"
        )
        stored = dict(query_postgres_saver(self._saver, sql, *place))
        return super().task_paths(thread_id, found) | stored

    def _newest_first(self, thread_id: object) -> Iterable[CheckpointName]:
        sql = "SELECT checkpoint_ns, checkpoint_id FROM checkpoints WHERE thread_id = %s"
        return query_postgres_saver(
            self._saver, f"{sql} ORDER BY checkpoint_id DESC", str(thread_id)
        )


def source_for(saver: BaseCheckpointSaver[Any]) -> SourceSaver:
    if not isinstance(saver, BaseCheckpointSaver):
        raise validation.invalid("other_saver", "must be a LangGraph checkpointer")
    # Not for a subclass, which may store its threads in another way.
    postgres = sys.modules.get("langgraph.checkpoint.postgres")
    is_postgres = postgres and type(saver) is postgres.PostgresSaver
    return PostgresSourceSaver(saver) if is_postgres else SourceSaver(saver)
