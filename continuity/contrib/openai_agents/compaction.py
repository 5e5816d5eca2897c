"""Makes one write of the clear and the add with which compaction replaces a conversation.

The SDK looks for an atomic replacement only on the session that it wraps directly. Through another
wrapper, such as EncryptedSession, it clears and then adds, and a failure in between would leave
nothing. Only the call stack tells such a clear from one that has to be stored at once.

The stack also shows which items a compaction began with, so that it can replace only those.
"""

import inspect
from collections.abc import Container
from contextvars import ContextVar
from types import FrameType

from agents import OpenAIResponsesCompactionSession

# Its methods that clear and then add, each with the argument that has the items to add.
ADDS_AFTER_CLEAR = {
    "_replace_underlying_session_items": "output_items",
    "_restore_underlying_session_items": "previous_items",
}

COMPACTS = "_run_compaction_locked"

# With the frame of that method's call, so that no later add can be taken for the one that follows.
_deferred: ContextVar[frozenset[tuple[FrameType | None, object]]] = ContextVar(
    "continuity_deferred_clears", default=frozenset()
)
_first_read: ContextVar[tuple[FrameType | None, object, object]] = ContextVar(
    "continuity_compacted_items", default=(None, None, None)
)


def note_read(session: object, items: object) -> None:
    if (frame := _sdk_frame([COMPACTS])) and _first_read.get()[:2] != (frame, session):
        _first_read.set((frame, session, items))


def being_compacted(session: object) -> object:
    """The items that the session had when the caller's compaction first read it, or None."""
    _, compacted, items = _first_read.get()
    return items if compacted is session else None


def defer_clear(session: object) -> bool:
    """False unless compaction is about to add items."""
    if (frame := _replacing_frame()) is None:
        return False
    _deferred.set(
        frozenset({(frame, session), *(each for each in _deferred.get() if frame in each)})
    )
    return True


def is_clear_deferred(session: object) -> bool:
    return bool(deferred := _deferred.get()) and (_replacing_frame(), session) in deferred


def take_deferred_clear(session: object) -> bool:
    if is_deferred := is_clear_deferred(session):
        _deferred.set(_deferred.get() - {(_replacing_frame(), session)})
    return is_deferred


def _replacing_frame() -> FrameType | None:
    frame = _sdk_frame(ADDS_AFTER_CLEAR)
    return frame if frame and frame.f_locals.get(ADDS_AFTER_CLEAR[frame.f_code.co_name]) else None


def _sdk_frame(methods: Container[str]) -> FrameType | None:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        is_sdk = frame.f_globals.get("__name__") == OpenAIResponsesCompactionSession.__module__
        if is_sdk and frame.f_code.co_name in methods:
            return frame
    return None
