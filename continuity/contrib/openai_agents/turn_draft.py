"""The conversation that a turn will commit. All sessions of the turn read and change this one."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from continuity.contrib.openai_agents.items import Draft, SnapshotAccess
from continuity.inbox import Turn
from continuity.inbox.turn import effects_of

T = TypeVar("T")

# A sync tool runs in a thread, and so reaches a session from an event loop of its own.
_thread_locks: WeakKeyDictionary[Turn, threading.Lock] = WeakKeyDictionary()
_task_queues: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
_has_saved: WeakSet[Turn] = WeakSet()


async def change(
    turn: Turn, load: Callable[[], Awaitable[bytes | None]], call: Callable[[SnapshotAccess], T]
) -> T:
    """Changes run one at a time, and those of one event loop keep their order."""
    async with _task_queues.setdefault((asyncio.get_running_loop(), turn), asyncio.Lock()):
        loaded = await load()
        with _thread_locks.setdefault(turn, threading.Lock()):
            if turn in _has_saved:
                # Another thread may have saved meanwhile. After a save, load() does not block.
                loaded = turn.load()
            result = call(draft := Draft(loaded))
            if draft.data is not None and draft.data is not loaded:
                effects_of(turn).save(draft.data, draft.keep_history)
                _has_saved.add(turn)
            return result
