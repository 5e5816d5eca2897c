"""Translates MobKit's provider calls into the store's."""

from meerkat_mobkit import identity_first_providers as mobkit

from continuity.contrib.mobkit.authority import Authority
from continuity.contrib.mobkit.wording import worded_for_the_gateway
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.hold import check_can_write
from continuity.protocol import validation
from continuity.protocol.calls import backend_of
from continuity.types import Busy, Duration, GrantReference, LeaseGrant, Record


class MobKitProvider(mobkit.ContinuityStoreProvider, mobkit.LeaseProviderProtocol):
    """Give the same one to a builder's `continuity_store()` and `lease_provider()`."""

    def __init__(self, backend: Facade, *, ttl: Duration | None = None) -> None:
        if ttl is not None:
            validation.ttl_ms(ttl)
        self._calls = checked_facade(backend).aio
        self._backend = backend_of(backend)
        self._ttl = ttl
        self._authority = Authority(backend)

    async def acquire_leases(
        self, identities: list[str], runtime_instance: str
    ) -> dict[str, mobkit.LeaseAcquireResult]:
        holder = self._authority.holder_for(runtime_instance)
        with worded_for_the_gateway():
            for identity in validation.identities(identities, self._backend.max_batch):
                await check_can_write(self._backend, identity)
            results = await self._calls.acquire_leases(identities, holder, ttl=self._ttl)
        self._authority.note_acquired(results.values())
        return {identity: _acquired(result) for identity, result in results.items()}

    async def renew_leases(
        self, grants: list[mobkit.LeaseGrant]
    ) -> dict[str, mobkit.LeaseRenewResult]:
        with worded_for_the_gateway():
            results = await self._calls.renew_leases(_references(grants))
        return {identity: _renewed(identity, grant) for identity, grant in results.items()}

    async def release_leases(self, grants: list[mobkit.LeaseGrant]) -> None:
        with worded_for_the_gateway():
            await self._calls.release_leases(_references(grants))

    async def resolve_many(self, identities: list[str]) -> dict[str, mobkit.ContinuityResolveState]:
        with worded_for_the_gateway():
            records = await self._calls.resolve_many(identities)
        return {identity: _resolved(record) for identity, record in records.items()}

    async def resolve_record_by_session(
        self, session_id: str
    ) -> tuple[mobkit.ContinuityRecord, int, int] | None:
        with worded_for_the_gateway():
            wanted = validation.key(session_id, "session_id")
            for record in await self._calls.list_records(session_id=wanted):
                self._authority.note_reported(record)
                return _record(record), record.fence, record.checkpoint_version
            # A list hides what the caller may not read. A load raises Forbidden for it.
            await self._calls.load_session_snapshot(wanted)
            return None

    async def upsert_continuity_record(
        self, record: mobkit.ContinuityRecord, fencing_token: int
    ) -> None:
        with worded_for_the_gateway():
            await self._check_write(record.identity, fencing_token)
            await self._calls.upsert_continuity_record(
                Record(**record.to_dict()), fencing_token=fencing_token
            )

    async def delete_continuity_record(self, identity: str, fencing_token: int) -> None:
        with worded_for_the_gateway():
            await self._check_write(identity, fencing_token)
            await self._calls.delete_continuity_record(identity, fencing_token=fencing_token)

    async def load_session_snapshot(self, session_id: str) -> mobkit.SessionSnapshot | None:
        with worded_for_the_gateway():
            snapshot = await self._calls.load_session_snapshot(session_id)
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
            await self._check_write(identity, fencing_token)
            await self._calls.save_session_snapshot(
                identity,
                session_id,
                snapshot.data,
                generation=generation,
                checkpoint_version=version,
                fencing_token=fencing_token,
            )

    async def delete_session_snapshot_if_current_revision(
        self, session_id: str, expected_current_revision: str
    ) -> bool:
        """MobKit sends no token, so this presents the one that it was granted, or none."""
        with worded_for_the_gateway():
            revision = validation.revision(expected_current_revision).removeprefix("row-")
            stored = await self._calls.list_snapshots(session_id=session_id)
            token = self._authority.token_for(stored[0].identity) if stored else None
            return await self._calls.delete_session_snapshot_if_current_revision(
                session_id, revision, fencing_token=token
            )

    async def _check_write(self, identity: str, fencing_token: int) -> None:
        await check_can_write(self._backend, validation.key(identity, "identity"))
        await self._authority.refuse_if_borrowed(identity, fencing_token)


def _references(grants: list[mobkit.LeaseGrant]) -> list[GrantReference]:
    return [{"identity": each.identity, "fencing_token": each.fencing_token} for each in grants]


def _grant(grant: LeaseGrant) -> mobkit.LeaseGrant:
    return mobkit.LeaseGrant(grant.identity, grant.fencing_token, grant.ttl_ms)


def _acquired(result: LeaseGrant | Busy) -> mobkit.LeaseAcquireResult:
    if isinstance(result, Busy):
        return mobkit.LeaseAcquireResult(
            "already_held", identity=result.identity, holder=result.holder
        )
    return mobkit.LeaseAcquireResult("acquired", _grant(result))


def _renewed(identity: str, grant: LeaseGrant | None) -> mobkit.LeaseRenewResult:
    if grant is None:
        return mobkit.LeaseRenewResult("lost", identity=identity)
    return mobkit.LeaseRenewResult("renewed", _grant(grant))


def _record(record: Record) -> mobkit.ContinuityRecord:
    return mobkit.ContinuityRecord.from_dict(vars(record))


def _resolved(record: Record | None) -> mobkit.ContinuityResolveState:
    if record is None:
        return mobkit.ContinuityResolveState("uninitialized")
    return mobkit.ContinuityResolveState("ready", _record(record))
