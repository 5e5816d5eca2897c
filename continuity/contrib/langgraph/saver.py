"""ContinuitySaver: LangGraph's checkpointer interface, run in the backend's own few threads.

LangGraph starts new threads for each run, and each of them would open a database connection.
"""

from collections.abc import (
    AsyncIterator,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from continuity.client.backend import HttpBackend
from continuity.contrib import naming
from continuity.contrib.langgraph import (
    base_revisions,
    copy_from,
    holds,
    internals,
    operations,
    routing,
)
from continuity.contrib.langgraph.calls import SaverCalls, checked_list
from continuity.contrib.langgraph.hooks import Writes
from continuity.contrib.langgraph.pooled_calls import PooledCall, PutWritesCall, T
from continuity.contrib.langgraph.sources import SourceSaver, source_for
from continuity.errors import LeaseHeld, StaleFencingToken
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.options import HoldOptions
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.protocol.calls import backend_of
from continuity.types import Duration


class ContinuitySaver(BaseCheckpointSaver[int]):
    """A checkpointer on a store or a client. Graphs, threads and tasks may share a saver."""

    def __init__(
        self,
        *,
        prefix: str = "langgraph:",
        using: str | None = None,
        serde: SerializerProtocol | None = None,
        backend: Facade | None = None,
    ) -> None:
        super().__init__(serde=serde)
        self._backend = _backend_for(backend, using)
        self._prefix = validation.key(prefix, "prefix")

    def identity(self, thread_id: object) -> str:
        """The thread's identity, for sending it a message."""
        return self._unrouted.identity(thread_id)

    def hold(
        self,
        thread_id: object,
        *,
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 0,
        max_duration: Duration | None = None,
    ) -> holds.ThreadHold:
        """Makes a `with` or `async with` block the thread's only writer."""
        options = HoldOptions.checked(self.identity(thread_id), holder, ttl, wait, max_duration)
        return holds.ThreadHold(self._backend, options, naming.text_of(thread_id, "thread_id"))

    def copy_from(
        self,
        other_saver: BaseCheckpointSaver[Any],
        thread_ids: Iterable[object] | None = None,
        *,
        progress: Callable[[int, int, object, str], object] | bool = True,
        even_if_deleted: bool = False,
    ) -> dict[object, str]:
        """Copies the threads that have no newer writes here. Returns each thread's outcome."""
        source, outcomes = source_for(other_saver), {}
        given = source.thread_ids() if thread_ids is None else thread_ids
        wanted = dict.fromkeys(checked_list(given, "thread_ids"))
        for done, thread_id in enumerate(wanted, 1):
            outcomes[thread_id] = outcome = self._copy_in(source, thread_id, even_if_deleted)
            if progress:
                report = progress if callable(progress) else copy_from.show_progress
                report(done, len(wanted), thread_id, outcome)
        return outcomes

    def get_next_version(self, current: Any, channel: None) -> Any:
        """A thread copied from LangGraph's own savers has string versions, so it keeps strings."""
        if isinstance(current, str):
            return f"{int(current.partition('.')[0]) + 1:032}.0"
        return (current or 0) + 1

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._get_tuple(config).run()

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self._get_tuple(config).arun()

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,  # noqa: A002
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        step = self._list(config, filter, before, limit)
        while found := step.run():
            yield found

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,  # noqa: A002
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        step = self._list(config, filter, before, limit)
        while found := await step.arun():
            yield found

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        calls = self._routed(routing.for_run, config)
        return PooledCall(calls.backend, partial(calls.histories, config, channels)).run()

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        calls = self._routed(routing.for_run, config)
        return await PooledCall(calls.backend, partial(calls.histories, config, channels)).arun()

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        calls = self._routed(routing.for_run, config)
        put = calls.prepare_put(config, checkpoint, metadata, new_versions)
        return PooledCall(calls.backend, put, calls.identity_in(config)).run()

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        calls = self._routed(routing.for_run, config)
        prepare = partial(calls.prepare_put, config, checkpoint, metadata, new_versions)
        put = PooledCall(calls.backend, lambda: prepare()(), calls.identity_in(config))
        return await put.arun()

    # LangGraph looks these two methods up when a run begins. For parallel tasks, it calls them from
    # callbacks that have lost the run's context. So they are properties, and the look-up captures
    # the caller's holds and database.

    @property
    def put_writes(self) -> Callable[..., None]:
        def put_writes(
            config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
        ) -> None:
            noted(config, writes, task_id, task_path).run()

        noted = partial(self._put_writes, holds.current(), routing.noted(self._backend))
        return put_writes

    @property
    def aput_writes(self) -> Callable[..., Coroutine[Any, Any, None]]:
        async def aput_writes(
            config: RunnableConfig, writes: Writes, task_id: str, task_path: str = ""
        ) -> None:
            await noted(config, writes, task_id, task_path).arun()

        noted = partial(self._put_writes, holds.current(), routing.noted(self._backend))
        return aput_writes

    def delete_thread(self, thread_id: str) -> None:
        self.prune([thread_id], strategy="delete")

    async def adelete_thread(self, thread_id: str) -> None:
        await self.aprune([thread_id], strategy="delete")

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        calls, runs = self._calls_for(None), list(map(str, checked_list(run_ids, "run_ids")))
        for identity in calls.pooled_read(operations.FindRuns(self._prefix, runs)).run():
            calls.pooled_write(operations.DeleteRuns(identity, None, runs)).run()

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        calls, runs = self._calls_for(None), list(map(str, checked_list(run_ids, "run_ids")))
        for identity in await calls.pooled_read(operations.FindRuns(self._prefix, runs)).arun():
            await calls.pooled_write(operations.DeleteRuns(identity, None, runs)).arun()

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._copy_thread(source_thread_id, target_thread_id).run()

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._copy_thread(source_thread_id, target_thread_id).arun()

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        for each in self._prunings(thread_ids, strategy):
            each.run()

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        for each in self._prunings(thread_ids, strategy):
            await each.arun()

    def _get_tuple(self, config: RunnableConfig) -> PooledCall[CheckpointTuple | None]:
        calls = self._routed(routing.for_first_read, config)
        read = base_revisions.begin_read(identity := calls.identity_in(config))
        # A run that could store nothing should fail before its first node, not after its last.
        will_write = identity if internals.begins_a_run(config) else None
        return PooledCall(calls.backend, partial(calls.get_tuple, config, read), will_write)

    def _list(
        self,
        config: RunnableConfig | None,
        wanted: Mapping[str, Any] | None,
        before: RunnableConfig | None,
        limit: int | None,
    ) -> PooledCall[CheckpointTuple | None]:
        """A call that returns the next checkpoint each time it is run, and None at the end."""
        has_thread = self._unrouted.identity_if_any(config) is not None
        calls = self._routed(routing.for_call, config) if has_thread else self._calls_for(None)
        most = None if limit is None else validation.number(limit, "limit")
        some = islice(calls.search(config, wanted, before), most)
        return PooledCall(calls.backend, lambda: next(some, None))

    def _put_writes(
        self,
        held: holds.HeldLeases,
        noted: routing.RouterChoices,
        config: RunnableConfig,
        writes: Writes,
        task_id: str,
        task_path: str,
    ) -> PutWritesCall:
        def in_lane(call: Callable[[], T]) -> PooledCall[T]:
            return PooledCall(calls.backend, partial(holds.run_with, held, call), identity)

        route = partial(routing.for_run, noted=noted)
        calls = holds.run_with(held, partial(self._routed, route, config))
        identity = calls.identity_in(config)
        return PutWritesCall(
            lambda left: in_lane(
                partial(calls.put_writes, config, writes, task_id, task_path, left)
            ),
            lambda waiting: in_lane(partial(calls.stop_waiting, config, waiting)),
        )

    def _copy_thread(self, source_id: str, target_id: str) -> PooledCall[None]:
        calls = self._calls_for(target := self.identity(target_id))
        source, long_id = self.identity(source_id), calls.long_id(target_id)
        return calls.pooled_write(operations.CopyThread(target, None, source, long_id))

    def _copy_in(self, source: SourceSaver, thread_id: object, even_if_deleted: bool) -> str:
        def copy() -> str:
            calls = self._calls_for(self.identity(thread_id))
            return copy_from.ThreadCopy(calls, source, thread_id).run(even_if_deleted)

        # Try without a hold first, because once a thread has been held, every write needs one.
        with suppress(StaleFencingToken):
            return copy()
        try:
            with self.hold(thread_id, holder="copy_from", wait=copy_from.WAIT_FOR_HOLD):
                return copy()
        except LeaseHeld:
            return copy_from.HELD

    def _prunings(self, thread_ids: Sequence[str], strategy: str) -> Iterator[PooledCall[None]]:
        operations.checked_strategy(strategy)
        for identity in list(map(self.identity, checked_list(thread_ids, "thread_ids"))):
            yield self._calls_for(identity).pooled_write(operations.Prune(identity, None, strategy))

    @property
    def _unrouted(self) -> SaverCalls:
        return self._calls_on(self._backend)

    def _routed(
        self, route: Callable[[Backend, str], Backend], config: RunnableConfig | None
    ) -> SaverCalls:
        identity = self._unrouted.identity_in(config)
        if not self._backend.is_pinned and (lease := holds.in_config(config, identity)):
            return self._calls_on(lease.backend)
        return self._calls_on(route(self._backend, identity))

    def _calls_for(self, identity: str | None) -> SaverCalls:
        return self._calls_on(routing.for_call(self._backend, identity))

    def _calls_on(self, backend: Backend) -> SaverCalls:
        # Not cached, because LangGraph may copy a saver and give the copy another serde.
        return SaverCalls(backend, self._prefix, self.serde)


def _backend_for(given: Facade | None, using: str | None) -> Backend:
    if given is not None and using is not None:
        raise validation.invalid("using", "cannot be given with a backend")
    if given is not None and isinstance(backend := backend_of(checked_facade(given)), HttpBackend):
        return backend
    # Imported late, so that a saver on a client needs no Django. Raises if the app is missing.
    import_module("continuity.contrib.langgraph.models")
    return backend_of(given or import_module("continuity.store").ContinuityStore(using))
