"""ContinuitySaver: LangGraph's checkpointer interface, run in the store's own few threads.

LangGraph starts new threads for each run, and each of them would open a database connection.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from continuity import awaiting, validation
from continuity.contrib.langgraph import holds
from continuity.contrib.langgraph.operations import Operations
from continuity.store import ContinuityStore
from continuity.types import Duration

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

T = TypeVar("T")


class ContinuitySaver(BaseCheckpointSaver[int]):
    """A checkpointer in the store's database. Graphs, threads and tasks may share one."""

    def __init__(
        self,
        *,
        prefix: str = "langgraph:",
        using: str | None = None,
        serde: SerializerProtocol | None = None,
    ) -> None:
        super().__init__(serde=serde)
        self._store = ContinuityStore(using)
        self._prefix = validation.key(prefix, "prefix")

    def hold(
        self,
        thread_id: object,
        *,
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 0,
    ) -> holds.ThreadHold:
        """Makes a `with` or `async with` block the thread's only writer."""
        identity = self._do.identity(thread_id)
        hold = self._store.hold(identity, holder=holder, ttl=ttl, wait=wait)
        return holds.ThreadHold(hold, self._store._alias, identity)

    def get_tuple(self, config: "RunnableConfig") -> CheckpointTuple | None:
        return self._run(partial(self._do.get_tuple, config))

    async def aget_tuple(self, config: "RunnableConfig") -> CheckpointTuple | None:
        return await self._arun(partial(self._do.get_tuple, config))

    def list(
        self,
        config: "RunnableConfig | None",
        *,
        filter: dict[str, Any] | None = None,  # noqa: A002
        before: "RunnableConfig | None" = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        step = _stepping(self._do.search(config, filter, before), limit)
        while found := self._run(step):
            yield found

    async def alist(
        self,
        config: "RunnableConfig | None",
        *,
        filter: dict[str, Any] | None = None,  # noqa: A002
        before: "RunnableConfig | None" = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        step = _stepping(self._do.search(config, filter, before), limit)
        while found := await self._arun(step):
            yield found

    def get_delta_channel_history(
        self, *, config: "RunnableConfig", channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return self._run(partial(self._do.histories, config, channels))

    async def aget_delta_channel_history(
        self, *, config: "RunnableConfig", channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await self._arun(partial(self._do.histories, config, channels))

    def put(
        self,
        config: "RunnableConfig",
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> "RunnableConfig":
        put = self._do.prepare_put(config, checkpoint, metadata, new_versions)
        return self._run(put, self._lane(config))

    async def aput(
        self,
        config: "RunnableConfig",
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> "RunnableConfig":
        prepare = partial(self._do.prepare_put, config, checkpoint, metadata, new_versions)
        return await self._arun(lambda: prepare()(), self._lane(config))

    # LangGraph looks these up when a run begins, and calls them for parallel tasks from callbacks
    # that have lost the run's context. So it is the look-up that notes the caller's holds.

    @property
    def put_writes(self) -> Callable[..., None]:
        return partial(self._put_writes, holds.current())

    @property
    def aput_writes(self) -> Callable[..., Coroutine[Any, Any, None]]:
        return partial(self._aput_writes, holds.current())

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    async def adelete_thread(self, thread_id: str) -> None:
        await self.aprune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        self._run(partial(self._do.delete_for_runs, run_ids))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self._arun(partial(self._do.delete_for_runs, run_ids))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._run(partial(self._do.copy_thread, source_thread_id, target_thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._arun(partial(self._do.copy_thread, source_thread_id, target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        self._run(partial(self._do.prune, thread_ids, strategy))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self._arun(partial(self._do.prune, thread_ids, strategy))

    def _put_writes(
        self,
        held: holds.Held,
        config: "RunnableConfig",
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        put = partial(self._do.put_writes, config, writes, task_id, task_path)
        self._run(partial(holds.run_with, held, put), self._lane(config))

    async def _aput_writes(
        self,
        held: holds.Held,
        config: "RunnableConfig",
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        put = partial(self._do.put_writes, config, writes, task_id, task_path)
        await self._arun(partial(holds.run_with, held, put), self._lane(config))

    @property
    def _do(self) -> Operations:
        # Not kept, because LangGraph gives a copy of a saver another serde.
        return Operations(self._store, self._prefix, self.serde)

    def _lane(self, config: "RunnableConfig") -> object:
        """A thread's writes queue here, instead of filling the pool while they wait for a lock."""
        return ContinuitySaver, self._do.identity_in(config)

    def _run(self, call: Callable[[], T], lane: object = None) -> T:
        return self._store._background.calls.submit(call, lane).result()

    async def _arun(self, call: Callable[[], T], lane: object = None) -> T:
        return await awaiting.run(self._store._background.calls, call, lane)


def _stepping(found: Iterator[T], limit: int | None) -> Callable[[], T | None]:
    some = islice(found, None if limit is None else validation.number(limit, "limit"))
    return lambda: next(some, None)
