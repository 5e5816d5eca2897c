"""Makes a compaction one write, which replaces only the items that were summarised.

The SDK looks for an atomic replacement only on the session that it wraps directly. Through another
wrapper, such as EncryptedSession, it clears and then adds, and a failure in between would lose the
conversation. So that clear is deferred, and stored together with the add. A user's clear must be
stored at once, and reaches the session as exactly the same call: only the call stack differs.
"""

from contextvars import ContextVar

from continuity.contrib.openai_agents.internals import running_compaction, running_replacement

# Each entry pairs a session with one call of the SDK, so that no later call can match it.
_deferred: ContextVar[frozenset[tuple[object, object]]] = ContextVar(
    "continuity_deferred_clears", default=frozenset()
)
_first_read: ContextVar[tuple[object, object, object]] = ContextVar(
    "continuity_compacted_items", default=(None, None, None)
)


def note_read(session: object, items: object) -> None:
    if (compaction := running_compaction()) and _first_read.get()[:2] != (compaction, session):
        _first_read.set((compaction, session, items))


def summarised_items(session: object) -> object:
    """The items that the session had when the caller's compaction first read it, or None."""
    _, compacted, items = _first_read.get()
    return items if compacted is session else None


def defer_clear(session: object) -> bool:
    """Returns False, and defers nothing, unless a compaction is about to add items."""
    if (replacement := running_replacement()) is None:
        return False
    others = (each for each in _deferred.get() if replacement in each)
    _deferred.set(frozenset({(replacement, session), *others}))
    return True


def is_clear_deferred(session: object) -> bool:
    return bool(deferred := _deferred.get()) and (running_replacement(), session) in deferred


def take_deferred_clear(session: object) -> bool:
    if is_deferred := is_clear_deferred(session):
        _deferred.set(_deferred.get() - {(running_replacement(), session)})
    return is_deferred
