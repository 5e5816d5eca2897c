"""A session's items during one hold."""

from collections.abc import Callable
from typing import TypeVar

from agents import TResponseInputItem
from agents.memory import await_session_mutation

from continuity.concurrency import awaiting
from continuity.contrib.openai_agents import document
from continuity.contrib.openai_agents.document import Items
from continuity.errors import ContinuityError, InvalidRequest, StaleFencingToken
from continuity.holding.agent import Agent
from continuity.holding.block import HoldBlock
from continuity.holding.hold import AdapterHold
from continuity.holding.lease import HeldLease
from continuity.protocol.calls import Calls

T = TypeVar("T")


class HeldItems:
    """Its calls run one at a time, so none can come between another's load and its save."""

    def __init__(self, lease: HeldLease, agent: Agent) -> None:
        self._lease = lease
        self._agent = agent
        self._identity = agent.record.identity
        self._save_in_doubt = False

    @property
    def ended(self) -> bool:
        return self._lease.has_ended

    async def get(self) -> Items:
        return await self._in_turn(self._get)

    # As in the SDK's own sessions, a change settles before its task's cancellation comes out.

    async def add(self, items: Items) -> None:
        await await_session_mutation(self._in_turn(lambda: self._save(self._load() + items)))

    async def pop(self) -> TResponseInputItem | None:
        return await await_session_mutation(self._in_turn(self._pop))

    async def clear(self) -> None:
        await await_session_mutation(self._in_turn(lambda: self._save([])))

    async def _in_turn(self, call: Callable[[], T]) -> T:
        def checked() -> T:
            self._check_usable()
            return call()

        return await awaiting.run(self._lease.backend.threads.calls, checked, lane=self._agent)

    def _get(self) -> Items:
        items = self._load()
        self._check_still_owner()
        return items

    def _pop(self) -> TResponseInputItem | None:
        if not (items := self._load()):
            self._check_still_owner()
            return None
        self._save(items[:-1])
        return items[-1]

    def _load(self) -> Items:
        return document.decode(self._agent.load(), self._identity)

    def _save(self, items: Items) -> None:
        try:
            self._agent.save(document.encode(items))
        except ContinuityError as error:
            self._save_in_doubt = error.outcome_unknown
            raise

    def _check_usable(self) -> None:
        if self.ended:
            raise InvalidRequest(
                f"The hold on {self._identity!r} has ended, and this task began inside it. "
                "Wait for the task in that `async with` block, or give it one of its own."
            )
        if self._agent.lost.is_set():
            self._check_still_owner()
        if self._save_in_doubt:
            # That save may still arrive, and only a new token shuts it out.
            raise InvalidRequest(
                f"A change to {self._identity!r} has an unknown outcome. "
                "Leave the `async with` block, and enter a new one to see what was stored."
            )

    def _check_still_owner(self) -> None:
        """For calls that save nothing, and so would not meet the fence."""
        token = self._agent.fencing_token
        calls = Calls(self._lease.backend)
        bound = next(calls.list_records(session_id=self._agent.record.session_id), None)
        if bound is None or bound.fence != token or self._agent.lost.is_set():
            self._agent.lost.set()
            raise StaleFencingToken(
                f"The hold on {self._identity!r}, with token {token}, was lost.",
                identity=self._identity,
                presented=token,
                current=bound.fence if bound else token,
            )


class ItemsHold(AdapterHold[HeldItems]):
    def _give_to_block(self, block: HoldBlock, agent: Agent) -> HeldItems:
        return HeldItems(block.lease, agent)
