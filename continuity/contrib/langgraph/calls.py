"""The checkpointer's calls, as the blocking functions that its sync and async methods share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from continuity.concurrency.latch import Latch
from continuity.contrib import naming
from continuity.contrib.langgraph import base_revisions, holds, hooks, operations
from continuity.contrib.langgraph import translation as translate
from continuity.contrib.langgraph.batching import Batch, WaitingTask, batch_of
from continuity.contrib.langgraph.operations import Match, NewCheckpoint, Task, ThreadWrite
from continuity.contrib.langgraph.pooled_calls import PooledCall
from continuity.errors import StaleFencingToken
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.protocol.operations import Operation, Result

T = TypeVar("T")


@dataclass(frozen=True)
class SaverCalls:
    backend: Backend
    prefix: str
    serde: SerializerProtocol

    def identity(self, thread_id: object) -> str:
        return naming.identity_for(thread_id, self.prefix, "thread_id")

    def identity_in(self, config: RunnableConfig | None) -> str:
        return self.identity(translate.setting(config, "thread_id"))

    def identity_if_any(self, config: RunnableConfig | None) -> str | None:
        return None if translate.setting(config, "thread_id") is None else self.identity_in(config)

    def long_id(self, thread_id: object) -> str | None:
        is_shortened = naming.is_shortened(self.identity(thread_id), self.prefix)
        return naming.escaped(thread_id, "thread_id") if is_shortened else None

    def get_tuple(
        self, config: RunnableConfig, read: base_revisions.Read
    ) -> CheckpointTuple | None:
        def load() -> CheckpointTuple | None:
            place = translate.namespace_in(config), translate.checkpoint_id_in(config)
            loaded = self.backend.run(operations.Load(read.identity, *place, False))
            read.finish(config, loaded)
            thread_id = naming.text_of(translate.setting(config, "thread_id"), "thread_id")
            thread = _thread(thread_id, config)
            return translate.as_tuple(self.serde, thread, loaded) if loaded else None

        return hooks.in_config(config, read.identity).load(config, load)

    def search(
        self,
        config: RunnableConfig | None,
        wanted: Mapping[str, Any] | None,
        before: RunnableConfig | None,
    ) -> Iterator[CheckpointTuple]:
        """Keeps no cursor and no connection, so each item may be fetched in another thread."""

        def is_wanted(metadata: Mapping[str, Any]) -> bool:
            return all(metadata.get(name) == value for name, value in (wanted or {}).items())

        in_any_namespace = translate.setting(config, "checkpoint_ns") is None
        asked = operations.Search(
            self.prefix,
            self.identity_if_any(config),
            None if in_any_namespace else translate.namespace_in(config),
            translate.checkpoint_id_in(config),
            before=translate.checkpoint_id_in(before),
            before_in=self.identity_if_any(before),
            below=None,
        )
        while True:
            page = self.backend.run(asked)
            for match in page.found:
                if not (wanted and match.metadata) or is_wanted(
                    self.serde.loads_typed(match.metadata)
                ):
                    found = self._load_match(match, config)
                    if found and is_wanted(found.metadata):
                        yield found
            if page.below is None:
                return
            asked = replace(asked, below=page.below)

    def histories(
        self, config: RunnableConfig, channels: Sequence[str]
    ) -> dict[str, DeltaChannelHistory]:
        place = translate.namespace_in(config), translate.checkpoint_id_in(config)
        asked = operations.LoadHistories(self.identity_in(config), *place, list(channels))
        found = self.backend.run(asked)
        return {name: translate.as_history(self.serde, each) for name, each in found.items()}

    def prepare_put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> Callable[[], RunnableConfig]:
        """Serialises now, which needs no database, and returns the rest of the work."""

        def put(new: NewCheckpoint, tasks: list[Task]) -> bool:
            asked = operations.Put(identity, None, new, [*tasks, *given.notes], base)
            return self.write(asked, config)

        def finish() -> RunnableConfig:
            batch = self._batch(identity, config)
            self.send(new, given.checkpoint, lambda new: batch.put(new, partial(put, new)))
            return translate.address(_thread(thread_id, config), new.namespace, new.id)

        identity = self.identity(thread_id := translate.setting(config, "thread_id"))
        base = base_revisions.of_run(config, identity)
        if base is None and metadata.get("source") == "update":
            base = base_revisions.of_update(config, identity)
        given = hooks.in_config(config, identity).put(
            translate.namespace_in(config), hooks.ToPut(checkpoint, metadata, new_versions)
        )
        new = translate.new_checkpoint(
            self.serde,
            config,
            given.checkpoint,
            given.metadata,
            given.new_versions,
            self.long_id(thread_id),
        )
        return finish

    def send(
        self, new: NewCheckpoint, checkpoint: Checkpoint, put: Callable[[NewCheckpoint], T]
    ) -> T:
        """Puts the checkpoint, and again with all values if its parent lacks an omitted value."""
        if (stored := put(new)) is not False:
            return stored
        given, dumps = checkpoint["channel_values"], self.serde.dumps_typed
        values = {name: value or dumps(given[name]) for name, value in new.values.items()}
        return put(replace(new, values=dict(values)))

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        path: str,
        caller_has_left: Latch,
    ) -> WaitingTask | None:
        """Returns None if the writes are stored, or else the task that waits for its checkpoint."""
        identity = self.identity_in(config)
        writes, note = hooks.in_config(config, identity).put_writes(task_id, writes)
        task = Task(
            translate.namespace_in(config),
            translate.checkpoint_id(translate.setting(config, "checkpoint_id")),
            translate.text(task_id, "task_id"),
            translate.text(path, "task_path"),
            translate.new_writes(self.serde, writes),
        )
        waiting = None if note else self._batch(identity, config).admit(task, caller_has_left)
        if not waiting:
            base = base_revisions.of_run(config, identity)
            self.write(operations.PutWrites(identity, None, task, base, note), config)
        return waiting

    def stop_waiting(self, config: RunnableConfig, waiting: WaitingTask) -> None:
        if not waiting.stored.is_set:
            self._batch(identity := self.identity_in(config), config).close()
            self.write(operations.PutWrites(identity, None, waiting.task), config)

    def pooled_read(self, asked: Operation[Result]) -> PooledCall[Result]:
        return PooledCall(self.backend, partial(self.backend.run, asked))

    def pooled_write(self, asked: ThreadWrite[Result]) -> PooledCall[Result]:
        return PooledCall(self.backend, partial(self.write, asked), asked.identity)

    def write(self, asked: ThreadWrite[Result], config: RunnableConfig | None = None) -> Result:
        """Writes with the token of the caller's hold, or with no token if there is no hold."""
        if lease := holds.for_write(self.backend, asked.identity, config):
            held = replace(asked, fencing_token=lease.fencing_token)
            return lease.write(partial(self.backend.run, held))
        try:
            return self.backend.run(asked)
        except StaleFencingToken as refusal:
            refusal.detail = (
                f"{asked.identity!r} has been held, so it can only be written inside "
                "`with saver.hold(thread_id):` or `async with`, or with the config that it yields."
            )
            raise

    def _batch(self, identity: str, config: RunnableConfig) -> Batch:
        return batch_of(holds.for_write(self.backend, identity, config))

    def _load_match(self, match: Match, config: RunnableConfig | None) -> CheckpointTuple | None:
        asked = operations.Load(match.identity, match.namespace, match.id, True)
        escaped = match.long_thread_id or match.identity.removeprefix(self.prefix)
        thread, loaded = _thread(naming.unescaped(escaped), config), self.backend.run(asked)
        return translate.as_tuple(self.serde, thread, loaded) if loaded else None


def _thread(thread_id: object, config: RunnableConfig | None) -> dict[str, Any]:
    """The settings that name a thread in a new config, and pass this config's hold on to it."""
    hold = translate.setting(config, holds.SETTING)
    return {"thread_id": thread_id, holds.SETTING: hold} if hold else {"thread_id": thread_id}


def checked_list(ids: Iterable[T], field: str) -> list[T]:
    if isinstance(ids, str):
        raise validation.invalid(field, "must be a list, not one string")
    return list(ids)
