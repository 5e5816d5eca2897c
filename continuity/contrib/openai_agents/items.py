"""The SDK's session interface, on top of one snapshot that is changed atomically."""

from abc import abstractmethod
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any, Protocol, TypeVar

from agents import SessionSettings, TResponseInputItem
from agents.memory import SessionABC, coerce_session_settings, resolve_session_limit

from continuity.concurrency.logs import logger
from continuity.contrib.openai_agents import compaction, document, internals
from continuity.contrib.openai_agents.document import Items
from continuity.protocol import validation

T = TypeVar("T")


class SnapshotAccess(Protocol):
    def load(self) -> bytes | None: ...

    def save(self, data: bytes, keep_history: bool = True) -> None: ...


@dataclass
class Draft:
    """A snapshot in memory, which collects changes that are then stored in one write."""

    data: bytes | None = None
    keep_history: bool = True

    def load(self) -> bytes | None:
        return self.data

    def save(self, data: bytes, keep_history: bool = True) -> None:
        self.data = data
        self.keep_history &= keep_history


_drafting: ContextVar[tuple["ItemsSession", Draft] | None] = ContextVar(
    "continuity_session_draft", default=None
)


@internals.with_hooks
class ItemsSession(SessionABC):
    def __init__(
        self,
        session_id: str,
        identity: str,
        session_settings: SessionSettings | dict[str, Any] | None,
    ) -> None:
        self.session_id = session_id
        self.identity = identity
        self.session_settings = coerce_session_settings(session_settings or {})

    @abstractmethod
    async def _read(self) -> Items: ...

    @abstractmethod
    async def _store(self, change: Callable[[SnapshotAccess], T]) -> T:
        """Nothing else may come between the change's load and its save."""

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, oldest first."""
        latest = resolve_session_limit(limit, self.session_settings)
        internals.tell_runner_the_limit(self, latest)
        items = [] if compaction.is_clear_deferred(self) else await self._read()
        compaction.note_read(self, items)
        return items if latest is None or latest < 0 else items[max(len(items) - latest, 0) :]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        if not isinstance(items, list | tuple):
            raise validation.invalid("items", f"must be a list, not {type(items).__name__}")
        if added := list(items):
            await self._change(lambda stored: _save(stored, self._items_in(stored) + added))

    async def pop_item(self) -> TResponseInputItem | None:
        return await self._pop_validated()

    async def _pop_validated(
        self, validate: Callable[[TResponseInputItem], None] | None = None
    ) -> TResponseInputItem | None:
        """Validates first, or EncryptedSession would pop every item under a wrong key."""

        def pop(stored: SnapshotAccess) -> TResponseInputItem | None:
            if not (items := self._items_in(stored)):
                return None
            if validate:
                validate(items[-1])
            _remove_all_but(stored, items[:-1])
            return items[-1]

        return await self._change(pop)

    async def clear_session(self) -> None:
        if self._own_draft() or not compaction.defer_clear(self):
            await self._change(lambda stored: _remove_all_but(stored, []))

    async def _replace_all(self, items: Items) -> bool:
        """Calls a subclass's own clear and add on a draft, and stores the result in one write."""
        before = _drafting.set((self, draft := Draft()))
        try:
            await self.clear_session()
            await self.add_items(items)
        finally:
            _drafting.reset(before)
        await self._replace_with(draft)
        return True

    async def _newest_for_compaction(
        self, limit: int, *, prune_prefix: Callable[[TResponseInputItem], bool] | None = None
    ) -> Any:
        async def replace_suffix(start: int, summary: Items) -> bool:
            def replace(stored: SnapshotAccess) -> bool:
                items, expected = self._items_in(stored), newest[start:]
                if not expected or len(items) != len(seen) or items[-len(expected) :] != expected:
                    return False
                older = items[: -len(expected)]
                _save(stored, [*dropwhile(prune_prefix or (lambda _: False), older), *summary])
                return True

            return await self._store(replace)

        kind = type(self)
        if (kind.get_items, kind.add_items) != (ItemsSession.get_items, ItemsSession.add_items):
            # A subclass may store items in another form.
            return None
        newest = (seen := await self._read())[max(len(seen) - limit, 0) :]
        return internals.compaction_snapshot(list(newest), len(newest) == len(seen), replace_suffix)

    async def _change(self, change: Callable[[SnapshotAccess], T]) -> T:
        if own := self._own_draft():
            return change(own)
        if not compaction.take_deferred_clear(self):
            return await self._store(change)
        result = change(draft := Draft())
        await self._replace_with(draft)
        return result

    def _own_draft(self) -> Draft | None:
        return drafting[1] if (drafting := _drafting.get()) and drafting[0] is self else None

    async def _replace_with(self, draft: Draft) -> None:
        """Keeps the history, because a compaction shortens a conversation and erases nothing."""

        def replace(stored: SnapshotAccess) -> None:
            if summarised is None or summarised == self._items_in(stored):
                stored.save(draft.data or document.encode([]))
            else:
                logger.warning("Skipped a compaction of %r, which has changed.", self.identity)

        summarised = compaction.summarised_items(self)
        await self._store(replace)

    def _items_in(self, stored: SnapshotAccess) -> Items:
        return document.decode(stored.load(), self.identity)


def _save(stored: SnapshotAccess, items: Items) -> None:
    stored.save(document.encode(items))


def _remove_all_but(stored: SnapshotAccess, items: Items) -> None:
    """Also deletes the history, from which the removed items could still be loaded."""
    stored.save(document.encode(items), keep_history=False)
