from collections.abc import Callable
from typing import Any, TypeVar

from agents import SessionSettings

from continuity.contrib.openai_agents import turn_draft
from continuity.contrib.openai_agents.document import Items
from continuity.contrib.openai_agents.items import Draft, ItemsSession, SnapshotAccess
from continuity.contrib.turns import checked_turn
from continuity.inbox import Turn

T = TypeVar("T")


class TurnSession(ItemsSession):
    """The conversation of a turn's identity. Changes commit with the turn, or not at all."""

    def __init__(
        self, turn: Turn, *, session_settings: SessionSettings | dict[str, Any] | None = None
    ) -> None:
        self._turn = checked_turn(turn)
        super().__init__(turn.identity, turn.identity, session_settings)

    async def _read(self) -> Items:
        return self._items_in(Draft(await self._turn.aload()))

    async def _store(self, change: Callable[[SnapshotAccess], T]) -> T:
        return await turn_draft.change(self._turn, self._turn.aload, change)
