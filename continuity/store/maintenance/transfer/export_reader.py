"""Reads an export file."""

import json
import sqlite3
from collections.abc import Iterator
from functools import partial
from typing import Any

from continuity.models import AuditEvent
from continuity.protocol import validation
from continuity.store.maintenance.bundles import Bundle
from continuity.store.maintenance.transfer import export_expected, export_messages, sealing
from continuity.store.maintenance.transfer.export_writer import FORMAT_VERSION
from continuity.store.maintenance.transfer.source import (
    BadFile,
    Source,
    brief,
    flag,
    instant,
    row_of,
    short_text,
    tables,
)
from continuity.store.messages.reply_upkeep import Ask
from continuity.store.storage import adapter_tables, cipher, codec
from continuity.store.storage.versions import Version
from continuity.types import HistoryEntry

TABLES = {"store", "identities", "records", "versions", "parts", "events", "extension_rows"}
LONGEST_DETAILS = 64 * 1024
LARGEST_INTEGER = 2**31 - 1


class ExportFile(Source):
    format_name = "continuity"
    record_table = "records"
    version_table = "versions"

    def __init__(
        self, file: sqlite3.Connection, largest_snapshot: int, largest_message: int
    ) -> None:
        super().__init__(file)
        self._largest_snapshot = largest_snapshot
        (version,) = file.execute("PRAGMA user_version").fetchone()
        if not 1 <= version <= FORMAT_VERSION:
            raise BadFile(f"It has format version {version}, which needs a newer release.")
        self._message_tables = export_messages.TABLES if version >= 2 else set()
        self._messages = partial(
            export_messages.messages_of, file, version, largest_message, self._unseal
        )
        self._expected_tables = export_expected.TABLES if version >= 3 else set()
        self._schedules = partial(export_expected.schedules_of, file, largest_message, self._unseal)
        self._asks = partial(export_expected.asks_of, file)
        self._tables = TABLES | self._message_tables | self._expected_tables
        if missing := self._tables - tables(file):
            raise BadFile(f"It has no table {min(missing)}.")
        key_column = "key_id" if version >= 3 else "NULL"
        query = f"SELECT MAX(floor), prefix, {key_column} FROM store"
        floor, prefix, self._key_id = file.execute(query).fetchone()
        self.is_whole_store = prefix == ""
        self._overhead = 0 if self._key_id is None else cipher.OVERHEAD
        if self._key_id is not None and self._key_id not in cipher.configured_ids():
            raise BadFile(
                f"It is encrypted with the key {brief(self._key_id)}, which is not in "
                "ENCRYPTION_KEYS. Add that key, or export again with --decrypt."
            )
        with row_of("store", 1):
            self.floor = validation.number(floor, "floor", highest=validation.MAX_IMPORTED_FENCE)

    def identities(self) -> Iterator[Any]:
        query = "SELECT DISTINCT identity FROM identities ORDER BY identity"
        return (identity for (identity,) in self._file.execute(query))

    def identities_with_inbox(self) -> Iterator[str]:
        return self._identities_in("messages", *export_expected.TABLES)

    def askers(self) -> Iterator[str]:
        return self._identities_in("awaited_replies")

    def asks_beyond(self) -> Iterator[Ask]:
        if self._expected_tables:
            yield from export_expected.asks_beyond(self._file)

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self._message_tables:
            yield from export_messages.repeats(self._file, export_messages.KEYS)
        if self._expected_tables:
            yield from export_expected.repeats(self._file)
        for table in sorted(self._tables - {"store", "identities"}):
            query = f"SELECT identity FROM {table} EXCEPT SELECT identity FROM identities"
            for (identity,) in self._file.execute(query):
                yield f"{brief(identity)} is in {table}, but has no fence."

    def is_known_to_be_damaged(self, identity: str) -> bool:
        query = "SELECT damaged FROM identities WHERE identity = ?"
        return bool(self._file.execute(query, [identity]).fetchone()[0])

    def bundle(self, identity: Any) -> Bundle:
        query = "SELECT fence, ever_leased FROM identities WHERE identity IS ?"
        fence, ever_leased = self._file.execute(query, [identity]).fetchone()
        with row_of("identities", identity):
            return Bundle(
                validation.key(identity, "identity"),
                validation.number(fence, "fence", highest=validation.MAX_IMPORTED_FENCE),
                flag(ever_leased, "ever_leased"),
                self._record(identity),
                self._session_ids(identity),
                partial(self._versions, identity),
                partial(self._events, identity),
                partial(self._adapter_rows, identity),
                partial(self._messages, identity) if self._message_tables else tuple,
                partial(self._schedules, identity) if self._expected_tables else tuple,
                partial(self._asks, identity) if self._expected_tables else tuple,
            )

    def _identities_in(self, *wanted: str) -> Iterator[str]:
        selects = [f"SELECT DISTINCT identity FROM {each}" for each in self._tables & {*wanted}]
        return (identity for (identity,) in self._file.execute(" UNION ".join(selects)))

    def _versions(self, identity: str, session_id: str) -> Iterator[Version]:
        rows = self._file.execute(
            "SELECT generation, checkpoint_version, fencing_token, revision, size, saved_at, "
            "entry, is_delta FROM versions WHERE identity = ? AND session_id = ? "
            "ORDER BY entry DESC",
            [identity, session_id],
        )
        later_entry = None
        for generation, version, token, revision, size, saved_at, entry, is_delta in rows:
            with row_of("versions", (session_id, entry)):
                info = HistoryEntry(
                    session_id,
                    identity,
                    validation.number(generation, "generation"),
                    validation.number(version, "checkpoint_version"),
                    validation.token(token),
                    short_text(revision, "revision", 71),
                    validation.number(size, "size"),
                    instant(saved_at, "saved_at"),
                    validation.number(
                        entry, "entry", lowest=1, highest=validation.MAX_IMPORTED_FENCE
                    ),
                )
                validation.snapshot_size(size, self._largest_snapshot)
                # A duplicate row costs the file a few bytes, and us a whole decompression.
                if entry == later_entry:
                    raise validation.invalid("entry", "must be there only once")
                later_entry = entry
                found = Version(info, flag(is_delta, "is_delta"), partial(self._parts, info))
            yield found

    def _parts(self, info: HistoryEntry) -> Iterator[bytes]:
        key = info.identity, info.session_id, info.entry
        largest = len(codec.PLAIN) + codec.PART_SIZE + self._overhead
        rows = self._file.execute(
            "SELECT CASE WHEN typeof(payload) = 'blob' AND length(payload) <= ? THEN payload END "
            "FROM parts WHERE identity = ? AND session_id = ? AND entry = ? "
            "ORDER BY number LIMIT ?",
            [largest, *key, len(codec.offsets(info.size))],
        )
        return (self._unseal(part, "parts", *key, number) for number, (part,) in enumerate(rows))

    def _unseal(self, payload: bytes | None, *place: str | int) -> bytes:
        """`place` is the table, and the row's other columns."""
        payload = payload or b""
        return payload if self._key_id is None else sealing.unseal(payload, place)

    def _events(self, identity: str) -> Iterator[AuditEvent]:
        rows = self._file.execute(
            "SELECT number, kind, at, actor, by_operator, fencing_token, details FROM events "
            "WHERE identity = ? ORDER BY number",
            [identity],
        )
        for number, kind, at, actor, by_operator, token, details in rows:
            with row_of("events", (identity, number)):
                event = AuditEvent(
                    identity=identity,
                    kind=short_text(validation.key(kind, "kind"), "kind", 32),
                    at=instant(at, "at"),
                    actor=short_text(actor, "actor", validation.MAX_TEXT),
                    by_operator=flag(by_operator, "by_operator"),
                    fencing_token=validation.token(token),
                    details=_details(details),
                )
            yield event

    def _adapter_rows(self, identity: str) -> Iterator[adapter_tables.AdapterRow]:
        installed = {table.label: table for table in adapter_tables.tables()}
        rows = self._file.execute(
            "SELECT number, model, key, "
            "CASE WHEN typeof(payload) = 'blob' AND length(payload) <= ? THEN payload END "
            "FROM extension_rows WHERE identity = ? ORDER BY number",
            [adapter_tables.LARGEST_PAYLOAD + self._overhead, identity],
        )
        for number, label, key, payload in rows:
            if (table := installed.get(label)) is None:
                raise BadFile(
                    f"{identity!r} has rows of {brief(label)}, whose app is not installed. "
                    "Add it to INSTALLED_APPS, and migrate."
                )
            with row_of("extension_rows", (identity, number)):
                checked = _key(key, table)
                validation.number(number, "number", lowest=-LARGEST_INTEGER)
            read = partial(self._unseal, payload, "extension_rows", identity, number, label, key)
            yield adapter_tables.AdapterRow(table, identity, checked, read)


def _json(value: object, field: str) -> object:
    try:
        return json.loads(short_text(value, field, LONGEST_DETAILS))
    except (ValueError, RecursionError):
        return None


def _key(value: object, table: adapter_tables.AdapterTable) -> adapter_tables.RowKey:
    def column(name: str, given: object) -> str | int:
        if longest := getattr(table.model._meta.get_field(name), "max_length", None):
            return short_text(given, name, longest)
        return validation.number(given, name, lowest=-LARGEST_INTEGER, highest=LARGEST_INTEGER)

    key = _json(value, "key")
    if not isinstance(key, list) or len(key) != len(table.key):
        raise validation.invalid("key", f"must be a JSON array of {', '.join(table.key)}")
    return tuple(map(column, table.key, key))


def _details(value: object) -> dict[str, object]:
    details = _json(value, "details")
    if not isinstance(details, dict):
        raise validation.invalid("details", "must be a JSON object")
    for each in (*details, *details.values()):
        if each is not None and not isinstance(each, int):
            short_text(each, "details", LONGEST_DETAILS)
    return details
