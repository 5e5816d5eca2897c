"""Gives a grant the identity's state, so that a hold begins with one call."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.db.values import field_names
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.protocol.operations import Acquire, BoundGrant
from continuity.store.leases.leases import Results
from continuity.store.sessions import records
from continuity.store.storage import bases, payloads, versions
from continuity.types import HistoryEntry, Record, Snapshot

RECORD_COLUMNS, VERSION_COLUMNS = field_names(Record), field_names(HistoryEntry)
COLUMNS = [*(f"r.{name}" for name in RECORD_COLUMNS), *(f"s.{name}" for name in VERSION_COLUMNS)]
# Plain SQL, because the ORM joins only along foreign keys. A hold may never load, so it is given
# only a small snapshot, which has no base or further part.
SELECT_STATE = f"""
    SELECT {", ".join(COLUMNS)}, {{payload}}
    FROM continuity_continuityrecord r
    LEFT JOIN continuity_sessionsnapshot s
        ON s.session_id = r.session_id AND s.size < {bases.SMALLEST}
    WHERE r.identity = %s
"""


def add_to_grants(asked: Acquire, transaction: Transaction, results: Results) -> Results:
    if not asked.with_records:
        return results
    granted = [identity for identity, result in results.items() if result]
    if granted and asked.with_snapshot and len(asked.identities) == 1:
        states = _record_and_snapshot(transaction, granted[0])
    else:
        states = [(each, None) for each in records.resolve(transaction, granted).values() if each]
    return results | {
        record.identity: BoundGrant(**vars(results[record.identity]), record=record, snapshot=found)
        for record, found in states
    }


def _record_and_snapshot(
    transaction: Transaction, identity: str
) -> list[tuple[Record, Snapshot | None]]:
    sql = SELECT_STATE.format(payload=transaction.dialect.as_bytes_sql.format("s.payload"))
    with transaction.dialect.cursor_for_reading_bytes() as cursor:
        cursor.execute(sql, [identity])
        rows = cursor.fetchall()
    middle = len(RECORD_COLUMNS)
    return [
        (Record(*row[:middle]), _snapshot(transaction, row[middle:-1], row[-1])) for row in rows
    ]


def _snapshot(transaction: Transaction, columns: Sequence[Any], payload: Any) -> Snapshot | None:
    if payload is not None:
        values = dict(zip(VERSION_COLUMNS, columns, strict=True))
        values["saved_at"] = from_epoch_ms(values["saved_at"])
        info = HistoryEntry(**values)
        # The hold must still begin, so that it can save. A load will raise the error.
        with suppress(Corruption, EncryptionKeyMissing):
            return versions.load(payloads.as_version(transaction, info, False, payload))
    return None
