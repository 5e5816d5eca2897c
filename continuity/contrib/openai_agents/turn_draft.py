"""The draft conversation that a turn will commit. All of the turn's sessions share it."""

import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar
from weakref import WeakKeyDictionary, WeakSet

from continuity.contrib.loop_locks import LoopLocks
from continuity.contrib.openai_agents.items import Draft, SnapshotAccess
from continuity.contrib.turns import save_with_commit
from continuity.inbox import Turn

T = TypeVar("T")

# A sync tool runs in a thread, and so reaches a session from an event loop of its own.
_thread_locks: WeakKeyDictionary[Turn, threading.Lock] = WeakKeyDictionary()
_task_locks = LoopLocks()
_has_saved: WeakSet[Turn] = WeakSet()


async def change(
    turn: Turn, load: Callable[[], Awaitable[bytes | None]], call: Callable[[SnapshotAccess], T]
) -> T:
    """Changes run one at a time, and the changes from one event loop keep their order."""
    async with _task_locks.of(turn):
        loaded = await load()
        with _thread_locks.setdefault(turn, threading.Lock()):
            if turn in _has_saved:
                # Another thread may have saved meanwhile. After a save, load() does not block.
                loaded = turn.load()
            result = call(draft := Draft(loaded))
            if draft.data is not None and draft.data is not loaded:
                save_with_commit(turn, draft.data, keep_history=draft.keep_history)
                _has_saved.add(turn)
            return result
