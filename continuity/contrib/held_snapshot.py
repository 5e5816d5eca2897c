"""Reads and changes a snapshot, for async adapters that keep a conversation in one snapshot."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

from continuity.concurrency import awaiting
from continuity.contrib.loop_locks import LoopLocks
from continuity.errors import ContinuityError, InvalidRequest, StaleFencingToken
from continuity.holding.agent import Agent, delete_state, save_state
from continuity.holding.block import HoldBlock
from continuity.holding.hold import AdapterHold, check_can_write
from continuity.holding.lease import HeldLease
from continuity.holding.options import HoldOptions
from continuity.protocol.backend import Backend
from continuity.protocol.calls import Calls
from continuity.protocol.operations import CheckToken

T = TypeVar("T")


class HeldSnapshot:
    """An identity's snapshot during one hold. Load, save and delete only in run() or change()."""

    def __init__(self, lease: HeldLease, agent: Agent) -> None:
        self.lease = lease
        self._agent = agent
        self._has_written = self._write_in_doubt = False

    async def run(self, call: Callable[["HeldSnapshot"], T]) -> T:
        """Calls run one at a time, so no call comes between another's load and its save."""
        return await self._run(call, for_write=False)

    async def change(self, call: Callable[["HeldSnapshot"], T]) -> T:
        """As run(), for a call that may write."""
        await check_can_write(self.lease.backend, self.lease.identity)
        return await self._run(call, for_write=True)

    def load(self) -> bytes | None:
        return self._agent.load()

    def save(self, data: bytes, keep_history: bool = True) -> None:
        self._write(partial(save_state, self._agent, data, keep_history))

    def delete(self) -> None:
        self._write(partial(delete_state, self._agent))

    async def _run(self, call: Callable[["HeldSnapshot"], T], for_write: bool) -> T:
        def checked() -> T:
            self._check_usable(for_write)
            self._has_written = False
            result = call(self)
            if not self._has_written:
                self._check_still_owner(for_write)
            return result

        return await awaiting.run(self.lease.backend.threads.calls, checked, lane=self._agent)

    def _write(self, write: Callable[[], object]) -> None:
        try:
            write()
        except ContinuityError as error:
            self._write_in_doubt = error.outcome_unknown
            raise
        self._has_written = True

    def _check_usable(self, for_write: bool) -> None:
        identity = self.lease.identity
        if self.lease.has_ended:
            raise InvalidRequest(
                f"The hold on {identity!r} has ended, and this task began inside it. "
                "Wait for the task in that `async with` block, or give it one of its own."
            )
        if self.lease.lost.is_set():
            self._check_still_owner(for_write)
        if self._write_in_doubt:
            # The earlier write may still arrive, and only a new token invalidates it.
            raise InvalidRequest(
                f"A change to {identity!r} has an unknown outcome. "
                "Leave the `async with` block, and enter a new one to see what was stored."
            )

    def _check_still_owner(self, for_write: bool) -> None:
        """Raises if the fence has moved. A call that writes nothing gets no other fence check."""
        lease, token = self.lease, self.lease.fencing_token
        try:
            lease.backend.run(CheckToken(lease.identity, token, for_write))
        except StaleFencingToken:
            lease.lost.set()
            raise
        if lease.lost.is_set():
            detail = f"The hold on {lease.identity!r}, with token {token}, was lost."
            raise StaleFencingToken(detail, identity=lease.identity, presented=token, current=token)


class SnapshotHold(AdapterHold[HeldSnapshot]):
    def _give_to_block(self, block: HoldBlock, agent: Agent) -> HeldSnapshot:
        return HeldSnapshot(block.lease, agent)


class ShortHolds:
    """One short hold for each change made outside a hold. Changes queue here, in order."""

    def __init__(self) -> None:
        self._locks = LoopLocks()

    @asynccontextmanager
    async def hold(self, backend: Backend, options: HoldOptions) -> AsyncIterator[HeldSnapshot]:
        backend, give_up_at = backend.pinned(), time.monotonic() + options.wait
        async with self._locks.of(backend.threads, options.identity):
            left = max(give_up_at - time.monotonic(), 0)
            async with SnapshotHold(backend, replace(options, wait=left)) as held:
                yield held


async def read(backend: Backend, identity: str, decode: Callable[[bytes | None, str], T]) -> T:
    """Loads and decodes the identity's current snapshot, without taking a hold."""

    def load() -> T:
        snapshot = Calls(pinned).load_current(identity)
        return decode(snapshot.data if snapshot else None, identity)

    pinned = backend.pinned()
    return await awaiting.run(pinned.threads.calls, load)
