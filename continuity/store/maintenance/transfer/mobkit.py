"""Reads the SQLite file of MobKit's local continuity store."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from continuity.conf import config
from continuity.protocol import mobkit_ids, validation
from continuity.protocol.mobkit_ids import Note, key_for
from continuity.store.maintenance.bundles import Bundle
from continuity.store.maintenance.transfer import schema
from continuity.store.maintenance.transfer.source import BadFile, Source, brief, row_of, tables
from continuity.store.storage import codec
from continuity.store.storage.versions import Version
from continuity.types import HistoryEntry, Record, revision_of

HEADS, LEDGER = "continuity_session_heads", "meerkat_schema"
REQUIRED = {"continuity_records", "session_snapshots"}
TABLES = {*REQUIRED, HEADS, LEDGER}
DOMAIN, KNOWN_VERSIONS = "mobkit-continuity", (1, 2, 3)
OWNERS = (
    "SELECT identity, session_id FROM continuity_records "
    "UNION SELECT identity, session_id FROM session_snapshots"
)


class MobKitFile(Source):
    format_name = "mobkit"
    record_table = "continuity_records"
    version_table = "session_snapshots"

    def __init__(self, file: sqlite3.Connection, now: datetime, dropped: Sequence[str]) -> None:
        super().__init__(file)
        self._now = now
        self._dropped = dropped
        self._tables = {name.lower(): name for name in tables(file)}
        if missing := REQUIRED - self._tables.keys():
            raise BadFile(
                f"It is neither an export nor a MobKit store: it has no table {min(missing)}."
            )
        # The file is our own copy. MobKit has no index of sessions by identity.
        file.execute("CREATE INDEX continuity_import_owner ON session_snapshots (identity)")

    def identities(self) -> Iterator[Any]:
        """Skips identities with a session in HEADS, which would resume outdated or empty."""
        with_heads = {identity for identity, _ in self._sessions_with_heads()}
        both = (
            "SELECT identity FROM continuity_records UNION SELECT identity FROM session_snapshots"
        )
        for (identity,) in self._file.execute(both):
            if identity not in with_heads:
                # The note first, so that an import that is cut short leaves no record without it.
                yield from filter(None, [self._note_for(identity)])
                yield identity

    def unsupported(self) -> Iterator[str]:
        for domain, version in self._versions_of_schema():
            if domain != DOMAIN or version not in KNOWN_VERSIONS:
                yield (
                    f"{LEDGER} gives version {brief(version)} of {brief(domain)}, and only "
                    f"versions {KNOWN_VERSIONS[0]} to {KNOWN_VERSIONS[-1]} of {DOMAIN!r} are known."
                )
        for identity, session_id in self._sessions_with_heads():
            yield (
                f"Identity {brief(identity)} cannot be imported: its session {brief(session_id)} "
                f"is in {HEADS}, so the blob in session_snapshots is outdated or missing."
            )
        for key, table in sorted(self._tables.items()):
            is_read = key in (*REQUIRED, LEDGER) or key.startswith("sqlite_")
            if not is_read and (count := schema.count_rows(self._file, table)):
                yield f"Table {brief(table)} cannot be imported. Rows in it: {count:,}."
        for table in (each for each in self._dropped if not each.startswith("sqlite_")):
            yield f"Table {brief(table)} cannot be imported, and may have rows."

    def _versions_of_schema(self) -> Iterable[tuple[object, object]]:
        """MobKit's successor keeps the same tables under another domain."""
        query = f"SELECT domain, version FROM {LEDGER} WHERE domain LIKE '%continuity'"
        return self._file.execute(query) if LEDGER in self._tables else ()

    def _sessions_with_heads(self) -> Iterable[tuple[object, object]]:
        query = f"SELECT * FROM ({OWNERS}) WHERE session_id IN (SELECT session_id FROM {HEADS})"
        return self._file.execute(query) if HEADS in self._tables else ()

    def bundle(self, identity: Any) -> Bundle:
        if isinstance(identity, Note):
            return self._bundle_of_note(identity)
        record, session_ids = self._record(identity), self._session_ids(identity)
        fence = 0
        if record:
            query = "SELECT fencing_token FROM continuity_records WHERE identity = ?"
            with row_of(self.record_table, identity):
                fence = _token(*self._file.execute(query, [identity]).fetchone())
        for session_id in session_ids:
            generation, version, token = self._position(session_id)
            fence = max(fence, token)
            if record and generation == record.generation and version > record.checkpoint_version:
                record = replace(record, checkpoint_version=version)
        key, ids = key_for(identity), {key_for(each): each for each in session_ids}
        return Bundle(
            key,
            fence,
            False,
            record,
            sorted(ids),
            lambda each: self._versions(key, ids[each]),
            list,
        )

    def _key_for(self, given_id: object) -> Any:
        return key_for(given_id)

    def _record(self, identity: object) -> Record | None:
        given = self._record_as_given(identity)
        with row_of(self.record_table, identity):
            return given and mobkit_ids.with_keys(given)

    def _note_for(self, identity: object) -> Note | None:
        # A bad row is reported with its own identity's bundle.
        with suppress(BadFile), row_of(self.record_table, identity):
            if given := self._record_as_given(identity):
                return Note.needed_by(given)
        return None

    def _bundle_of_note(self, note: Note) -> Bundle:
        key = note.identity
        versions = self._only_version(key, key, (0, 1, 1), note.data)
        return Bundle(key, 1, False, Record(key, key, key, 0, 1), [key], lambda _: versions, list)

    def _position(self, session_id: str) -> tuple[int, int, int]:
        (generation, version, token, kind, size), *others = self._file.execute(
            "SELECT generation, checkpoint_version, fencing_token, typeof(data), length(data) "
            "FROM session_snapshots WHERE session_id = ? LIMIT 2",
            [session_id],
        )
        with row_of(self.version_table, session_id):
            if others:
                raise validation.invalid("session_id", "must have only one snapshot")
            if kind != "blob":
                raise validation.invalid("data", f"must be a blob, not {kind}")
            validation.snapshot_size(size, config().max_snapshot_bytes)
            return (
                validation.number(generation, "generation"),
                validation.number(version, "checkpoint_version"),
                _token(token),
            )

    def _versions(self, identity: str, session_id: str) -> list[Version]:
        position = self._position(session_id)
        query = "SELECT data FROM session_snapshots WHERE session_id = ?"
        (data,) = self._file.execute(query, [session_id]).fetchone()
        return self._only_version(identity, key_for(session_id), position, data)

    def _only_version(
        self, identity: str, session_id: str, position: tuple[int, int, int], data: bytes
    ) -> list[Version]:
        info = HistoryEntry(
            session_id, identity, *position, revision_of(data), len(data), self._now, entry=1
        )
        return [Version(info, False, partial(codec.encode, data))]


def _token(value: object) -> int:
    return validation.number(value, "fencing_token", highest=validation.MAX_PRESENTED_FENCE)
