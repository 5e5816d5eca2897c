"""`.aio`: the calls as coroutines, which run in the backend's own few threads."""

from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Iterator
from functools import cached_property, partial, wraps
from itertools import islice
from typing import Any, ParamSpec, TypeVar

from continuity.concurrency import awaiting
from continuity.concurrency.thread_pool import ThreadPool
from continuity.protocol.backend import Backend
from continuity.protocol.calls import Calls, release_quietly
from continuity.protocol.watch import Watch
from continuity.types import Busy, Duration, Key, LeaseGrant, Snapshot

P = ParamSpec("P")
T = TypeVar("T")

ITEMS_AT_ONCE = 500


class AsyncList(Coroutine[Any, Any, list[T]]):
    """A coroutine that returns the whole list, unless `async for` reads it lazily instead."""

    def __init__(self, pool: ThreadPool, items: Iterator[T]) -> None:
        self._pool = pool
        self._items = items

    async def __aiter__(self) -> AsyncIterator[T]:
        while some := await awaiting.run(self._pool, self._next_few, lane=self):
            for item in some:
                yield item

    def __await__(self) -> Generator[Any, None, list[T]]:
        return self._whole.__await__()

    def send(self, value: Any) -> Any:
        return self._whole.send(value)

    def throw(self, *error: Any) -> Any:
        return self._whole.throw(*error)

    def close(self) -> None:
        self._whole.close()

    @cached_property
    def _whole(self) -> Coroutine[Any, Any, list[T]]:
        return self._all()

    async def _all(self) -> list[T]:
        return [item async for item in self]

    def _next_few(self) -> list[T]:
        return list(islice(self._items, ITEMS_AT_ONCE))


class AsyncTwins:
    """Makes coroutines of the methods of `calls`, a class that is constructed with a backend."""

    def __init__(self, backend: Backend, calls: Callable[[Backend], object]) -> None:
        self._backend = backend
        self._calls = calls

    def _call(self, method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
        @wraps(method)
        async def call(*args: P.args, **kwargs: P.kwargs) -> T:
            backend = self._backend.pinned()
            pinned: Callable[P, T] = getattr(self._calls(backend), method.__name__)
            return await awaiting.run(backend.threads.calls, partial(pinned, *args, **kwargs))

        return call

    def _list(self, method: Callable[P, Iterator[T]]) -> Callable[P, AsyncList[T]]:
        @wraps(method)
        def call(*args: P.args, **kwargs: P.kwargs) -> AsyncList[T]:
            # Making the iterator chooses its database, and reads nothing yet.
            return AsyncList(self._backend.threads.calls, method(*args, **kwargs))

        return call


class AsyncCalls(AsyncTwins):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, Calls)
        calls = Calls(backend)
        self.renew_leases = self._call(calls.renew_leases)
        self.release_leases = self._call(calls.release_leases)
        self.revoke_lease = self._call(calls.revoke_lease)
        self.resolve_many = self._call(calls.resolve_many)
        self.upsert_continuity_record = self._call(calls.upsert_continuity_record)
        self.delete_continuity_record = self._call(calls.delete_continuity_record)
        self.erase = self._call(calls.erase)
        self.stats = self._call(calls.stats)
        self.save_session_snapshot = self._call(calls.save_session_snapshot)
        self.load_session_snapshot = self._call(calls.load_session_snapshot)
        self.load_current = self._call(calls.load_current)
        self.delete_session_snapshot_if_current_revision = self._call(
            calls.delete_session_snapshot_if_current_revision
        )
        self.max_fencing_token = self._call(calls.max_fencing_token)
        self.list_records = self._list(calls.list_records)
        self.list_leases = self._list(calls.list_leases)
        self.list_snapshots = self._list(calls.list_snapshots)
        self.list_history = self._list(calls.list_history)
        self.list_events = self._list(calls.list_events)

    async def acquire_leases(
        self, identities: Iterable[Key], holder: str, *, ttl: Duration | None = None
    ) -> dict[str, LeaseGrant | Busy]:
        """If the task is cancelled meanwhile, the leases that were acquired are released."""

        def release(results: dict[str, LeaseGrant | Busy]) -> None:
            granted = [each for each in results.values() if isinstance(each, LeaseGrant)]
            release_quietly(backend, granted)

        backend = self._backend.pinned()
        acquire = partial(Calls(backend).acquire_leases, identities, holder, ttl=ttl)
        return await awaiting.take(backend.threads.calls, acquire, release)

    def watch(
        self, identity: Key, *, timeout: Duration | None = None
    ) -> AsyncIterator[Snapshot | None]:
        """For `async for`. The iterator takes no thread while it waits."""
        return aiter(Watch(self._backend, identity, timeout))
