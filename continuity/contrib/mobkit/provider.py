"""Translates MobKit's provider calls into the store's."""

from functools import partial

from meerkat_mobkit import identity_first_providers as mobkit

from continuity.concurrency import awaiting
from continuity.contrib.mobkit.authority import Authority
from continuity.contrib.mobkit.error_messages import worded_for_the_gateway
from continuity.contrib.mobkit.notes import Notes
from continuity.errors import Corruption
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.hold import check_can_write
from continuity.protocol import validation
from continuity.protocol.calls import backend_of
from continuity.protocol.mobkit_ids import key_for, with_keys
from continuity.protocol.operations import DeleteRecord, Operation, Renew, Result
from continuity.types import Busy, Duration, GrantReference, LeaseGrant, Record


class MobKitProvider(mobkit.ContinuityStoreProvider, mobkit.LeaseProviderProtocol):
    """Give the same provider to a builder's `continuity_store()` and `lease_provider()`."""

    def __init__(self, backend: Facade, *, ttl: Duration | None = None) -> None:
        if ttl is not None:
            validation.ttl_ms(ttl)
        self._calls = checked_facade(backend).aio
        self._backend = backend_of(backend)
        self._ttl = ttl
        self._authority = Authority(backend)
        self._notes = Notes(self._backend)

    async def acquire_leases(
        self, identities: list[str], runtime_instance: str
    ) -> dict[str, mobkit.LeaseAcquireResult]:
        holder = self._authority.holder_for(runtime_instance)
        with worded_for_the_gateway():
            ids = _by_key(identities)
            for key in validation.identities(list(ids), self._backend.max_batch):
                await check_can_write(self._backend, key)
            results = await self._calls.acquire_leases(list(ids), holder, ttl=self._ttl)
        self._authority.note_acquired(results.values())
        return {ids[key]: _acquired(ids[key], result) for key, result in results.items()}

    async def renew_leases(
        self, grants: list[mobkit.LeaseGrant]
    ) -> dict[str, mobkit.LeaseRenewResult]:
        with worded_for_the_gateway():
            tokens = validation.grants(_references(grants), self._backend.max_batch)
            results = await self._run(Renew(tokens, removes_hidden=True))
        ids = _by_key([each.identity for each in grants])
        return {ids[key]: _renewed(ids[key], grant) for key, grant in results.items()}

    async def release_leases(self, grants: list[mobkit.LeaseGrant]) -> None:
        with worded_for_the_gateway():
            await self._calls.release_leases(_references(grants))

    async def resolve_many(self, identities: list[str]) -> dict[str, mobkit.ContinuityResolveState]:
        with worded_for_the_gateway():
            records = await self._calls.resolve_many(list(ids := _by_key(identities)))
            return {ids[key]: await self._resolved(ids[key], each) for key, each in records.items()}

    async def resolve_record_by_session(
        self, session_id: str
    ) -> tuple[mobkit.ContinuityRecord, int, int] | None:
        with worded_for_the_gateway():
            wanted = validation.key(key_for(session_id), "session_id")
            for record in await self._calls.list_records(session_id=wanted):
                self._authority.note_reported(record)
                given = await self._notes.with_ids(validation.record(record))
                return _record(given), record.fence, record.checkpoint_version
            # A list hides what the caller may not read, whereas a load raises Forbidden.
            await self._calls.load_session_snapshot(wanted)
            return None

    async def upsert_continuity_record(
        self, record: mobkit.ContinuityRecord, fencing_token: int
    ) -> None:
        with worded_for_the_gateway():
            await self._writable(record.identity, fencing_token)
            await self._notes.write_for(given := Record(**record.to_dict()), fencing_token)
            await self._calls.upsert_continuity_record(
                with_keys(given), fencing_token=fencing_token
            )

    async def delete_continuity_record(self, identity: str, fencing_token: int) -> None:
        """MobKit also calls this to undo a failed reset, and then writes the old record again."""
        with worded_for_the_gateway():
            key = await self._writable(identity, fencing_token)
            await self._run(DeleteRecord(key, validation.token(fencing_token), undoable=True))

    async def load_session_snapshot(self, session_id: str) -> mobkit.SessionSnapshot | None:
        with worded_for_the_gateway():
            snapshot = await self._calls.load_session_snapshot(key_for(session_id))
        return None if snapshot is None else mobkit.SessionSnapshot(snapshot.data)

    async def save_session_snapshot(
        self,
        identity: str,
        session_id: str,
        generation: int,
        version: int,
        fencing_token: int,
        snapshot: mobkit.SessionSnapshot,
    ) -> None:
        with worded_for_the_gateway():
            await self._calls.save_session_snapshot(
                await self._writable(identity, fencing_token),
                key_for(session_id),
                snapshot.data,
                generation=generation,
                checkpoint_version=version,
                fencing_token=fencing_token,
            )

    async def delete_session_snapshot_if_current_revision(
        self, session_id: str, expected_current_revision: str
    ) -> bool:
        """MobKit sends no token, so this presents the provider's granted token, if it has one."""
        with worded_for_the_gateway():
            revision = validation.revision(expected_current_revision).removeprefix("row-")
            stored = await self._calls.list_snapshots(session_id=(key := key_for(session_id)))
            token = self._authority.token_for(stored[0].identity) if stored else None
            return await self._calls.delete_session_snapshot_if_current_revision(
                key, revision, fencing_token=token
            )

    async def _run(self, operation: Operation[Result]) -> Result:
        backend = self._backend.pinned()
        return await awaiting.run(backend.threads.calls, partial(backend.run, operation))

    async def _writable(self, identity: str, fencing_token: int) -> str:
        """The identity's key, if this provider may present that token."""
        key = validation.key(key_for(identity), "identity")
        await check_can_write(self._backend, key)
        await self._authority.refuse_if_borrowed(key, validation.token(fencing_token))
        return key

    async def _resolved(
        self, identity: str, stored: Record | None
    ) -> mobkit.ContinuityResolveState:
        if stored is None:
            return mobkit.ContinuityResolveState("uninitialized")
        try:
            given = await self._notes.with_ids(stored)
        except Corruption as error:
            # Raising would keep the other agents of the batch from starting.
            failure = mobkit.ContinuityFailure(identity, "snapshot_corrupted", None, error.detail)
            return mobkit.ContinuityResolveState("broken", failure=failure)
        return mobkit.ContinuityResolveState("ready", _record(given))


def _by_key(identities: list[str]) -> dict[str, str]:
    if isinstance(identities, str):
        raise validation.invalid("identities", "must be a list")
    return {validation.key(key_for(each), "identity"): each for each in identities}


def _references(grants: list[mobkit.LeaseGrant]) -> list[GrantReference]:
    return [
        {"identity": key_for(each.identity), "fencing_token": each.fencing_token} for each in grants
    ]


def _grant(identity: str, grant: LeaseGrant) -> mobkit.LeaseGrant:
    return mobkit.LeaseGrant(identity, grant.fencing_token, grant.ttl_ms)


def _acquired(identity: str, result: LeaseGrant | Busy) -> mobkit.LeaseAcquireResult:
    if isinstance(result, Busy):
        return mobkit.LeaseAcquireResult("already_held", identity=identity, holder=result.holder)
    return mobkit.LeaseAcquireResult("acquired", _grant(identity, result))


def _renewed(identity: str, grant: LeaseGrant | None) -> mobkit.LeaseRenewResult:
    if grant is None:
        return mobkit.LeaseRenewResult("lost", identity=identity)
    return mobkit.LeaseRenewResult("renewed", _grant(identity, grant))


def _record(record: Record) -> mobkit.ContinuityRecord:
    return mobkit.ContinuityRecord.from_dict(vars(record))
