"""Writes an export file. docs/storage.md specifies it."""

import json
import sqlite3
from contextlib import AbstractContextManager, suppress
from datetime import datetime

from continuity.db.instants import to_epoch_ms
from continuity.store.maintenance.bundles import Bundle
from continuity.store.maintenance.transfer import export_expected, export_messages, sealing
from continuity.store.messages.upkeep import at_rest
from continuity.store.storage import cipher, codec, versions
from continuity.store.storage.versions import Version

# Released files depend on these for ever. A new table or column needs a new version.
APPLICATION_ID = int.from_bytes(b"Cont")
FORMAT_VERSION = 3
SCHEMA = """
CREATE TABLE store (prefix TEXT NOT NULL, floor INTEGER NOT NULL, key_id TEXT);
CREATE TABLE identities (
    identity TEXT PRIMARY KEY, fence INTEGER, ever_leased INTEGER, damaged INTEGER
) WITHOUT ROWID;
CREATE TABLE records (
    identity TEXT PRIMARY KEY, agent_runtime_id TEXT, session_id TEXT,
    generation INTEGER, checkpoint_version INTEGER
) WITHOUT ROWID;
CREATE TABLE versions (
    session_id TEXT, identity TEXT, generation INTEGER, checkpoint_version INTEGER,
    fencing_token INTEGER, revision TEXT, size INTEGER, saved_at INTEGER, entry INTEGER,
    is_delta INTEGER, PRIMARY KEY (identity, session_id, entry)
) WITHOUT ROWID;
CREATE TABLE parts (
    identity TEXT, session_id TEXT, entry INTEGER, number INTEGER, payload BLOB,
    PRIMARY KEY (identity, session_id, entry, number)
);
CREATE TABLE events (
    identity TEXT, number INTEGER, kind TEXT, at INTEGER, actor TEXT, by_operator INTEGER,
    fencing_token INTEGER, details TEXT, PRIMARY KEY (identity, number)
) WITHOUT ROWID;
CREATE TABLE extension_rows (
    identity TEXT, number INTEGER, model TEXT, key TEXT, payload BLOB,
    PRIMARY KEY (identity, number)
);
CREATE TABLE messages (
    id TEXT, identity TEXT, message_id TEXT, number INTEGER, state TEXT, lane INTEGER,
    sent_at INTEGER, due_at INTEGER, retry_at INTEGER, ended_at INTEGER, attempts INTEGER,
    deaths INTEGER, fencing_token INTEGER, leader TEXT, sender TEXT, has_followers INTEGER,
    has_result INTEGER, attempt_number INTEGER, holder TEXT, started_at INTEGER, entry INTEGER,
    interrupted_at INTEGER, name TEXT, askers INTEGER, caused_by TEXT,
    PRIMARY KEY (identity, number)
) WITHOUT ROWID;
CREATE TABLE message_parts (
    identity TEXT, message TEXT, slot TEXT, payload BLOB, PRIMARY KEY (message, slot)
);
CREATE TABLE schedules (
    identity TEXT, name TEXT, cron TEXT, tz TEXT, next_at INTEGER, payload BLOB,
    PRIMARY KEY (identity, name)
);
CREATE TABLE awaited_replies (
    identity TEXT, number INTEGER, message TEXT, asked_identity TEXT, asked_message_id TEXT,
    PRIMARY KEY (identity, message)
) WITHOUT ROWID;
"""


class ExportWriter:
    def __init__(self, file: sqlite3.Connection, key_id: str | None) -> None:
        self._file = file
        self._key_id = key_id
        # Only a finished file gets its name, so there is no crash to recover from.
        file.executescript(
            f"PRAGMA synchronous = OFF; PRAGMA application_id = {APPLICATION_ID}; "
            f"PRAGMA user_version = {FORMAT_VERSION}; {SCHEMA}"
        )

    def atomic(self) -> AbstractContextManager[object]:
        return self._file

    def describe(self, prefix: str, floor: int) -> None:
        self._insert("store", prefix, floor, self._key_id)

    def add(self, bundle: Bundle) -> None:
        self._insert("identities", bundle.identity, bundle.fence, bundle.ever_leased, False)
        if bundle.record:
            self._insert("records", *vars(bundle.record).values())
        for session_id in bundle.session_ids:
            for version in bundle.versions(session_id):
                self._add_version(version)
        for number, event in enumerate(bundle.events()):
            self._insert(
                "events",
                *(event.identity, number, event.kind, event.at, event.actor),
                *(event.by_operator, event.fencing_token, json.dumps(event.details)),
            )
        for number, row in enumerate(bundle.adapter_rows()):
            columns = row.identity, number, row.table.label, json.dumps(row.key)
            self._insert_payload("extension_rows", columns, row.salvage())
        for message in bundle.messages():
            values = at_rest(message.row)
            self._insert("messages", *(values[name] for name in export_messages.CHECKS))
            for slot, part in message.salvaged_parts():
                self._insert_payload("message_parts", (bundle.identity, message.row.id, slot), part)
        for schedule in bundle.schedules():
            place = export_expected.columns_of(schedule.row)
            self._insert_payload("schedules", place, schedule.salvaged_part())
        for ask in bundle.asks():
            # Without its message the row is an orphan, which the export reports.
            if ask.asked_identity:
                self._insert("awaited_replies", *vars(ask).values())

    def mark_damaged(self, identity: str) -> None:
        with self._file:
            self._file.execute("UPDATE identities SET damaged = 1 WHERE identity = ?", [identity])

    def drop_events(self, identity: str) -> None:
        with self._file:
            self._file.execute("DELETE FROM events WHERE identity = ?", [identity])

    def _add_version(self, version: Version) -> None:
        info = version.info
        self._insert("versions", *vars(info).values(), version.is_delta)
        # Damaged parts are left out, which the check of the finished file reports.
        with versions.reading(versions.name_of(info)), suppress(codec.Damage):
            for number, part in enumerate(version.parts_without_base()):
                key = info.identity, info.session_id, info.entry, number
                self._insert_payload("parts", key, part)

    def _insert_payload(self, table: str, columns: cipher.Place, payload: bytes) -> None:
        sealed = sealing.seal(payload, [table, *columns]) if self._key_id else payload
        self._insert(table, *columns, sealed)

    def _insert(self, table: str, *values: object) -> None:
        row = [to_epoch_ms(each) if isinstance(each, datetime) else each for each in values]
        self._file.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
