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

from continuity.concurrency import awaiting
from continuity.contrib.langgraph import holds, routing
from continuity.contrib.langgraph.calls import SaverCalls
from continuity.holding.options import HoldOptions
from continuity.protocol import validation
from continuity.store.adapters import AdapterStore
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
        self._store = AdapterStore(using)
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
        identity = self._unrouted.identity(thread_id)
        return holds.ThreadHold(self._store, HoldOptions.checked(identity, holder, ttl, wait))

    def get_tuple(self, config: "RunnableConfig") -> CheckpointTuple | None:
        calls = self._reading(config)
        return _run(calls, partial(calls.get_tuple, config))

    async def aget_tuple(self, config: "RunnableConfig") -> CheckpointTuple | None:
        calls = self._reading(config)
        return await _arun(calls, partial(calls.get_tuple, config))

    def list(
        self,
        config: "RunnableConfig | None",
        *,
        filter: dict[str, Any] | None = None,  # noqa: A002
        before: "RunnableConfig | None" = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        calls = self._calling(self._unrouted.identity_if_any(config))
        step = _stepping(calls.search(config, filter, before), limit)
        while found := _run(calls, step):
            yield found

    async def alist(
        self,
        config: "RunnableConfig | None",
        *,
        filter: dict[str, Any] | None = None,  # noqa: A002
        before: "RunnableConfig | None" = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        calls = self._calling(self._unrouted.identity_if_any(config))
        step = _stepping(calls.search(config, filter, before), limit)
        while found := await _arun(calls, step):
            yield found

    def get_delta_channel_history(
        self, *, config: "RunnableConfig", channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        calls = self._continuing(config)
        return _run(calls, partial(calls.histories, config, channels))

    async def aget_delta_channel_history(
        self, *, config: "RunnableConfig", channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        calls = self._continuing(config)
        return await _arun(calls, partial(calls.histories, config, channels))

    def put(
        self,
        config: "RunnableConfig",
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> "RunnableConfig":
        calls = self._continuing(config)
        return _run(calls, calls.prepare_put(config, checkpoint, metadata, new_versions), config)

    async def aput(
        self,
        config: "RunnableConfig",
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> "RunnableConfig":
        calls = self._continuing(config)
        prepare = partial(calls.prepare_put, config, checkpoint, metadata, new_versions)
        return await _arun(calls, lambda: prepare()(), config)

    # LangGraph looks these up when a run begins, and calls them for parallel tasks from callbacks
    # that have lost the run's context. So it is the look-up that notes the caller's holds and
    # database.

    @property
    def put_writes(self) -> Callable[..., None]:
        return partial(self._put_writes, holds.current(), routing.noted(self._store))

    @property
    def aput_writes(self) -> Callable[..., Coroutine[Any, Any, None]]:
        return partial(self._aput_writes, holds.current(), routing.noted(self._store))

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    async def adelete_thread(self, thread_id: str) -> None:
        await self.aprune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        calls = self._calling()
        _run(calls, partial(calls.delete_for_runs, run_ids))

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        calls = self._calling()
        await _arun(calls, partial(calls.delete_for_runs, run_ids))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        calls = self._calling(self._unrouted.identity(target_thread_id))
        _run(calls, partial(calls.copy_thread, source_thread_id, target_thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        calls = self._calling(self._unrouted.identity(target_thread_id))
        await _arun(calls, partial(calls.copy_thread, source_thread_id, target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        for identity in self._unrouted.to_prune(thread_ids, strategy):
            calls = self._calling(identity)
            _run(calls, partial(calls.prune, identity, strategy))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        for identity in self._unrouted.to_prune(thread_ids, strategy):
            calls = self._calling(identity)
            await _arun(calls, partial(calls.prune, identity, strategy))

    def _put_writes(
        self,
        held: holds.Held,
        noted: routing.Routes,
        config: "RunnableConfig",
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        calls = holds.run_with(held, partial(self._continuing, config, noted))
        put = partial(calls.put_writes, config, writes, task_id, task_path)
        _run(calls, partial(holds.run_with, held, put), config)

    async def _aput_writes(
        self,
        held: holds.Held,
        noted: routing.Routes,
        config: "RunnableConfig",
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        calls = holds.run_with(held, partial(self._continuing, config, noted))
        put = partial(calls.put_writes, config, writes, task_id, task_path)
        await _arun(calls, partial(holds.run_with, held, put), config)

    @property
    def _unrouted(self) -> SaverCalls:
        return self._on(self._store)

    def _reading(self, config: "RunnableConfig") -> SaverCalls:
        return self._on(routing.for_first_read(self._store, self._unrouted.identity_in(config)))

    def _continuing(
        self, config: "RunnableConfig", noted: routing.Routes | None = None
    ) -> SaverCalls:
        return self._on(routing.for_run(self._store, self._unrouted.identity_in(config), noted))

    def _calling(self, identity: str | None = None) -> SaverCalls:
        return self._on(routing.for_call(self._store, identity))

    def _on(self, store: AdapterStore) -> SaverCalls:
        # Not kept, because LangGraph gives a copy of a saver another serde.
        return SaverCalls(store, self._prefix, self.serde)


def _run(calls: SaverCalls, call: Callable[[], T], writing: "RunnableConfig | None" = None) -> T:
    return calls.store.threads.calls.submit(call, _lane(calls, writing)).result()


async def _arun(
    calls: SaverCalls, call: Callable[[], T], writing: "RunnableConfig | None" = None
) -> T:
    return await awaiting.run(calls.store.threads.calls, call, _lane(calls, writing))


def _lane(calls: SaverCalls, writing: "RunnableConfig | None") -> object:
    """A thread's writes queue here, instead of filling the pool while they wait for a lock."""
    return None if writing is None else (ContinuitySaver, calls.identity_in(writing))


def _stepping(found: Iterator[T], limit: int | None) -> Callable[[], T | None]:
    some = islice(found, None if limit is None else validation.number(limit, "limit"))
    return lambda: next(some, None)
