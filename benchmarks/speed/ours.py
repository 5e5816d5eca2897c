"""Continuity with its default settings: fence, digest and history."""

from benchmarks.harness.timing import expect
from benchmarks.speed.contender import HOLDER, TTL, Addresses, Leasing
from continuity.client import ContinuityClient
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from continuity.types import LeaseGrant, Record


class InProcess(Leasing):
    name = "Continuity in process"

    def __init__(self, addresses: Addresses, identity: str) -> None:
        super().__init__(addresses, identity)
        self._store = self._connect(addresses)
        self.acquire()
        record = Record(identity, identity, identity, 0, 0)
        self._store.upsert_continuity_record(record, fencing_token=self._grant.fencing_token)

    def _connect(self, addresses: Addresses) -> ContinuityStore | ContinuityClient:
        return ContinuityStore()

    def inbox(self) -> Inbox:
        return Inbox(self._store)

    def save(self, data: bytes) -> None:
        self.version += 1
        self._store.save_session_snapshot(
            self.identity,
            self.identity,
            data,
            generation=0,
            checkpoint_version=self.version,
            fencing_token=self._grant.fencing_token,
        )

    def load(self) -> bytes:
        snapshot = self._store.load_session_snapshot(self.identity)
        return snapshot.data if snapshot else b""

    def acquire(self) -> None:
        grant = self._store.acquire_leases([self.identity], HOLDER, ttl=TTL)[self.identity]
        expect(grant, "The lease is taken.")
        if isinstance(grant, LeaseGrant):
            self._grant = grant

    def release(self) -> None:
        self._store.release_leases([self._grant])

    def replace(self, data: bytes) -> bytes:
        with self._store.hold(self.identity) as agent:
            loaded = agent.load()
            agent.save(data)
        return loaded or b""


class OverHTTP(InProcess):
    name = "Continuity over HTTP"

    def _connect(self, addresses: Addresses) -> ContinuityClient:
        return ContinuityClient(addresses.api, addresses.api_token)
