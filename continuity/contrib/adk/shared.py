"""The state that sessions share: an app's, or a user's.

A shared state has its own identity, so it cannot change in the same write as a session. The
session's write therefore includes the update, which is applied afterwards, while the shared state
is still held. If the writer dies in between, the session's next writer applies the update. Each key
has a version, so an update that is applied late, or twice, never replaces a newer value.

A turn cannot keep the shared state held until its commit. So the turn lists its session in the
shared state, and readers and writers look for committed updates in the listed sessions.
"""

from collections.abc import AsyncIterator, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

from continuity.contrib import held_snapshot
from continuity.contrib.adk.document import StoredSession
from continuity.contrib.adk.shared_document import Deltas, SharedState, StateValues, Update
from continuity.contrib.held_snapshot import HeldSnapshot, ShortHolds
from continuity.errors import Corruption, TooLarge
from continuity.holding.options import HoldOptions
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.protocol.calls import Calls

# In seconds. A worker that dies during an update blocks the other writers for one TTL.
TTL, WAIT = 5, 60


@dataclass
class UpdatePlan:
    """Updates to shared states, with the holds that keep other updates out."""

    updates: list[Update] = field(default_factory=list)
    padded_size: int = 0
    """The session's snapshot is padded to this size, to prove that the shared states will fit.

    A client does not know its server's MAX_SNAPSHOT_BYTES, and must not store an update that fails.
    """
    holds: dict[str, HeldSnapshot] = field(default_factory=dict)

    def add(self, state: StateValues, held: HeldSnapshot) -> None:
        if not (shared := _apply_committed(held)).id:
            held.save((shared := SharedState(uuid4().hex)).encode())
        update, padded_size = _plan(shared, state, held)
        self.padded_size = max(self.padded_size, padded_size)
        self.updates.append(update)
        self.holds[update.identity] = held

    async def apply(self, updates: Iterable[Update]) -> None:
        for update in updates:
            await self.holds[update.identity].run(partial(_apply, update))


class SharedStates:
    def __init__(self) -> None:
        self._short_holds = ShortHolds()

    async def read(self, backend: Backend, identity: str) -> SharedState:
        """The shared state, including the updates that turns have committed but not applied."""
        if not (shared := await held_snapshot.read(backend, identity, SharedState.decode)).turns:
            return shared
        committed = [
            await held_snapshot.read(backend, session, partial(_updates_to, identity))
            for session in shared.turns
        ]
        # Read again, because a session drops an update once it has been applied.
        shared = await held_snapshot.read(backend, identity, SharedState.decode)
        for updates in committed:
            for update in updates:
                shared.apply(update)
        return shared

    @asynccontextmanager
    async def planned(self, backend: Backend, deltas: Deltas) -> AsyncIterator[UpdatePlan]:
        """Holds the shared states, sorted to avoid deadlocks. Raises if one would be too large."""
        plan = UpdatePlan()
        async with AsyncExitStack() as holds:
            for identity in sorted(deltas):
                held = await holds.enter_async_context(self._hold(backend, identity))
                await held.run(partial(plan.add, deltas[identity]))
            yield plan

    async def plan_for_turn(
        self, backend: Backend, deltas: Deltas, session: str, fencing_token: int
    ) -> list[Update]:
        """The updates for the turn to save in its session. Raises if a state would be too large."""

        def plan(state: StateValues, held: HeldSnapshot) -> Update:
            shared = _apply_committed(held)
            shared.id = shared.id or uuid4().hex
            # A superseded turn must not replace the entry of its successor.
            shared.turns[session] = max(fencing_token, shared.turns.get(session, 0))
            update, padded_size = _plan(shared, state, held)
            held.save(shared.encode().ljust(padded_size))
            return update

        updates = []
        for identity, state in deltas.items():
            async with self._hold(backend, identity) as held:
                updates.append(await held.change(partial(plan, state)))
        return updates

    async def apply_committed(self, backend: Backend, identity: str) -> None:
        async with self._hold(backend, identity) as held:
            await held.run(_apply_committed)

    async def apply_pending(self, backend: Backend, updates: Iterable[Update]) -> list[Update]:
        """Applies an earlier write's pending updates, and returns any that no longer fit."""
        too_large = []
        for update in updates:
            shared = await held_snapshot.read(backend, update.identity, SharedState.decode)
            if shared.apply(update):
                try:
                    async with self._hold(backend, update.identity) as held:
                        await held.run(partial(_apply, update))
                except TooLarge:
                    too_large.append(update)
        return too_large

    def _hold(self, backend: Backend, identity: str) -> AbstractAsyncContextManager[HeldSnapshot]:
        return self._short_holds.hold(backend, HoldOptions.checked(identity, None, TTL, WAIT))


def _plan(shared: SharedState, state: StateValues, held: HeldSnapshot) -> tuple[Update, int]:
    """The update, and the size that a client must pad its session to, or 0."""
    limit, after = held.lease.backend.max_snapshot_bytes, shared.copy()
    after.apply(update := Update(held.lease.identity, state, shared.id, shared.version))
    validation.snapshot_size(size := len(after.encode()), limit)
    return update, size if limit == validation.MAX_NUMBER and size > len(shared.encode()) else 0


def _apply(update: Update, held: HeldSnapshot) -> None:
    if (shared := SharedState.decode(held.load(), update.identity)).apply(update):
        held.save(shared.encode())


def _apply_committed(held: HeldSnapshot) -> SharedState:
    """Stores the updates that the listed turns have committed, and unlists the ended turns."""
    calls, identity = Calls(held.lease.backend), held.lease.identity
    shared = SharedState.decode(held.load(), identity)
    for session, fencing_token in list(shared.turns.items()):
        # Read the lease first, so that a turn cannot commit unseen between the two reads.
        lease = next(calls.list_leases(prefix=session), None)
        unlisted = shared.copy()
        if not lease or (lease.identity, lease.fence) != (session, fencing_token):
            del unlisted.turns[session]
        updated, snapshot = unlisted.copy(), calls.load_current(session)
        updates = _updates_to(identity, snapshot.data if snapshot else None, session)
        if any([updated.apply(each) for each in updates]):  # noqa: C419
            # If the updates no longer fit, the session keeps them for its next writer.
            with suppress(TooLarge):
                held.save(updated.encode())
                shared = updated
                continue
        if unlisted.turns != shared.turns:
            held.save((shared := unlisted).encode())
    return shared


def _updates_to(identity: str, data: bytes | None, session: str) -> list[Update]:
    try:
        stored = StoredSession.decode(data, session)
    except Corruption:
        # Only a reader of the damaged session gets the error. The other sessions keep working.
        return []
    return [each for each in stored.updates if each.identity == identity] if stored else []
