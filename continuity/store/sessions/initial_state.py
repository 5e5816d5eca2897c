"""Gives a grant the identity's state, so that a hold begins with one call."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from continuity.db import statements
from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.db.values import field_names
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.protocol.operations import Acquire, BoundGrant
from continuity.store.leases.leases import Results
from continuity.store.sessions import records
from continuity.store.storage import bases, payloads, versions
from continuity.types import HistoryEntry, LeaseGrant, Record, Snapshot

RECORD_COLUMNS, VERSION_COLUMNS = field_names(Record), field_names(HistoryEntry)
COLUMNS = [*(f"r.{name}" for name in RECORD_COLUMNS), *(f"s.{name}" for name in VERSION_COLUMNS)]
# Plain SQL, because the ORM joins only along foreign keys. A hold may never load, so it is given
# only a small snapshot, which has no base or further part.
SELECT_STATES = f"""
    SELECT {", ".join(COLUMNS)}, CASE WHEN s.size < {bases.SMALLEST} THEN {{payload}} END
    FROM continuity_continuityrecord r
    LEFT JOIN continuity_sessionsnapshot s ON s.session_id = r.session_id
    WHERE r.identity IN {{identities}}
"""


def add_to_grants(asked: Acquire, transaction: Transaction, results: Results) -> Results:
    if not asked.with_records:
        return results
    granted = {key: each for key, each in results.items() if isinstance(each, LeaseGrant)}
    if granted and asked.with_snapshot and len(asked.identities) == 1:
        return results | {key: each for key, (each, _) in bind(transaction, granted).items()}
    return results | {
        identity: BoundGrant(**vars(granted[identity]), record=record)
        for identity, record in records.resolve(transaction, list(granted)).items()
        if record
    }


def bind(
    transaction: Transaction, grants: Mapping[str, LeaseGrant]
) -> dict[str, tuple[BoundGrant, bool]]:
    """Each grant with its record and small snapshot, and whether its session has no snapshot.

    It leaves out the identities that have no record.
    """
    dialect, identities = transaction.dialect, list(grants)
    payload = dialect.as_bytes_sql.format("s.payload")
    sql = SELECT_STATES.format(payload=payload, identities=statements.placeholders(identities))
    middle, bound = len(RECORD_COLUMNS), {}
    for row in statements.fetch(transaction, sql, identities):
        record, snapshot = Record(*row[:middle]), _snapshot(transaction, row[middle:-1], row[-1])
        grant = BoundGrant(**vars(grants[record.identity]), record=record, snapshot=snapshot)
        bound[record.identity] = grant, row[middle] is None
    return bound


def _snapshot(transaction: Transaction, columns: Sequence[Any], payload: Any) -> Snapshot | None:
    if payload is not None:
        values = dict(zip(VERSION_COLUMNS, columns, strict=True))
        values["saved_at"] = from_epoch_ms(values["saved_at"])
        info = HistoryEntry(**values)
        # The hold must still begin, so that it can save. A load will raise the error.
        with suppress(Corruption, EncryptionKeyMissing):
            return versions.load(payloads.as_version(transaction, info, False, payload))
    return None
