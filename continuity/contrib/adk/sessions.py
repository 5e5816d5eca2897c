"""Reads and changes stored sessions: in a run's draft, in a turn, or under a hold."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType

from continuity.contrib import held_snapshot, task_holds
from continuity.contrib.adk import turn_draft
from continuity.contrib.adk.document import StoredSession
from continuity.contrib.adk.holds import key_of
from continuity.contrib.adk.shared import SharedStates, UpdatePlan
from continuity.contrib.adk.shared_document import Deltas, StateValues, Update
from continuity.contrib.adk.turn_draft import Edit
from continuity.contrib.held_snapshot import HeldSnapshot, ShortHolds
from continuity.contrib.turns import is_in_a_step, running_turn, turn_on
from continuity.errors import InvalidRequest, StaleFencingToken
from continuity.holding.options import HoldOptions
from continuity.inbox import Turn
from continuity.protocol.backend import Backend


@dataclass
class RunDraft:
    """The session during run_turn(). If the run raises, the draft is discarded."""

    stored: StoredSession | None
    deltas: Deltas = field(default_factory=dict)
    has_deleted: bool = False
    is_closed: bool = False


drafts: ContextVar[Mapping[Hashable, RunDraft]] = ContextVar(
    "continuity_adk_drafts", default=MappingProxyType({})
)


@dataclass(frozen=True)
class Sessions:
    backend: Backend
    options: Callable[[str], HoldOptions]
    shared: SharedStates
    short_holds: ShortHolds = field(default_factory=ShortHolds)
    carried: HeldSnapshot | None = None
    carried_turn: Turn | None = None
    """The turn whose lease the carried hold uses."""

    async def read(self, identity: str) -> StoredSession | None:
        if draft := drafts.get().get(key_of(self.backend, identity)):
            return draft.stored
        if turn := self._turn(identity):
            stored = await turn_draft.load(turn)
        elif held := self._held(identity):
            stored = await held.run(_load)
        else:
            stored = await held_snapshot.read(self.backend, identity, StoredSession.decode)
        return stored and stored.unless_deleted()

    def uncommitted(self, shared_identity: str) -> StateValues:
        """What the caller's turn has set in a shared state."""
        deltas = [each.deltas for each in drafts.get().values()]
        own = turn_draft.find(self.carried_turn or running_turn())
        if own and own.backend.threads is self.backend.threads:
            deltas.insert(0, own.deltas)
        return {k: v for each in deltas for k, v in each.get(shared_identity, {}).items()}

    async def change(self, identity: str, edit: Edit) -> StoredSession | None:
        if draft := drafts.get().get(key_of(self.backend, identity)):
            if draft.is_closed:
                raise InvalidRequest(f"The run on {identity!r} that began this task has ended.")
            draft.stored, deltas = edit(draft.stored)
            draft.has_deleted |= draft.stored is None
            for shared, state in deltas.items():
                draft.deltas.setdefault(shared, {}).update(state)
            return draft.stored
        if turn := self._turn(identity):
            own = turn_draft.of(turn, self.backend, self.shared)
            # A retry skips a step's call, so a change inside the call is stored at once. If the
            # turn's save would overwrite that change, the change is refused instead.
            if own.saves or not is_in_a_step(turn):
                if stored := await own.change(turn, edit):
                    return stored
                # A commit cannot delete a record, so delete it now.
                edit = delete
        async with self._holding(identity) as held:
            return await self._change(held, edit)

    async def _change(self, held: HeldSnapshot, edit: Edit) -> StoredSession | None:
        backend, change = held.lease.backend, _SessionWrite(edit)
        while not await held.change(partial(change.store_if_prepared, UpdatePlan())):
            # Apply the earlier updates first, so that the new updates see their versions.
            change.too_large += await self.shared.apply_pending(backend, change.pending)
            change.applied += change.pending
            async with self.shared.planned(backend, change.deltas) as plan:
                if not await held.change(partial(change.store_if_prepared, plan)):
                    continue
                with suppress(StaleFencingToken):
                    await plan.apply(change.planned)
                    break
            # The hold on a shared state was lost after the session's write.
            await self.shared.apply_pending(backend, change.planned)
            break
        return change.stored

    def _holding(self, identity: str) -> AbstractAsyncContextManager[HeldSnapshot]:
        if held := self._held(identity):
            return nullcontext(held)
        return self.short_holds.hold(self.backend, self.options(identity))

    def _turn(self, identity: str) -> Turn | None:
        if self.carried and self.carried.lease.identity == identity:
            return self.carried_turn
        return turn_on(self.backend, identity)

    def _held(self, identity: str) -> HeldSnapshot | None:
        if self.carried and self.carried.lease.identity == identity:
            return self.carried
        return task_holds.of_caller(key_of(self.backend, identity))


class _SessionWrite:
    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self.stored: StoredSession | None = None
        self.deltas: Deltas = {}
        self.applied: list[Update] = []
        self.pending: list[Update] = []
        self.too_large: list[Update] = []
        """Earlier updates that no longer fit in their shared state. The session keeps them."""
        self.planned: list[Update] = []

    def store_if_prepared(self, plan: UpdatePlan, held: HeldSnapshot) -> bool:
        """False, with nothing stored, if earlier updates are pending or `plan` lacks a hold."""
        earlier = before.updates if (before := _load(held)) else []
        self.pending = [each for each in earlier if not _among(each, self.applied)]
        self.stored, self.deltas = self._edit(before and before.unless_deleted())
        if self.pending or self.deltas.keys() != plan.holds.keys():
            return False
        self.planned = [replace(each, state=self.deltas[each.identity]) for each in plan.updates]
        if self.stored:
            kept = [each for each in earlier if _among(each, self.too_large)]
            # Newer updates come first: once an update has set a key, older updates skip that key.
            stored = replace(self.stored, updates=self.planned + kept)
            held.save(stored.encode().ljust(plan.padded_size))
        else:
            held.delete()
        return True


def delete(stored: StoredSession | None) -> tuple[None, Deltas]:
    return None, {}


def _load(held: HeldSnapshot) -> StoredSession | None:
    return StoredSession.decode(held.load(), held.lease.identity)


def _among(update: Update, others: list[Update]) -> bool:
    """Compares the updates' keys but not their values, because NaN does not equal itself."""
    named = ((each.identity, each.seen_version, each.state.keys()) for each in others)
    return (update.identity, update.seen_version, update.state.keys()) in named
