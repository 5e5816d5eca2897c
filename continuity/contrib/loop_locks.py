import asyncio
from collections.abc import Hashable
from weakref import WeakValueDictionary


class LoopLocks:
    """An asyncio.Lock for each key and event loop, because such a lock works in only one loop.

    Tasks get a lock in the order in which they asked for it. An unused lock is dropped.
    """

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def of(self, *key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault((asyncio.get_running_loop(), *key), asyncio.Lock())
