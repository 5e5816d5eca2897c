"""Reads the SQLite file of MobKit's local continuity store."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from continuity.conf import config
from continuity.protocol import validation
from continuity.store.maintenance.bundles import Bundle
from continuity.store.maintenance.transfer.source import BadFile, Source, brief, row_of, tables
from continuity.store.storage import codec
from continuity.store.storage.versions import Version
from continuity.types import HistoryEntry, revision_of

HEADS = "continuity_session_heads"
TABLES = {"continuity_records", "session_snapshots", HEADS}


class MobKitFile(Source):
    format_name = "mobkit"
    record_table = "continuity_records"
    version_table = "session_snapshots"

    def __init__(self, file: sqlite3.Connection, now: datetime) -> None:
        super().__init__(file)
        self._now = now
        if missing := TABLES - {HEADS} - tables(file):
            raise BadFile(
                f"It is neither an export nor a MobKit store: it has no table {min(missing)}."
            )
        # The file is our own copy. MobKit's has no index to find an identity's sessions by.
        file.execute("CREATE INDEX continuity_import_owner ON session_snapshots (identity)")

    def identities(self) -> Iterator[Any]:
        both = (
            "SELECT identity FROM continuity_records UNION SELECT identity FROM session_snapshots"
        )
        return (identity for (identity,) in self._file.execute(both))

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if HEADS in tables(self._file):
            for (session_id,) in self._file.execute(f"SELECT session_id FROM {HEADS}"):
                yield (
                    f"Session {brief(session_id)} is in {HEADS}, so its blob in "
                    "session_snapshots is outdated or missing."
                )

    def bundle(self, identity: Any) -> Bundle:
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
        versions = partial(self._versions, identity)
        return Bundle(identity, fence, False, record, session_ids, versions, events=list)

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
        info = HistoryEntry(
            session_id, identity, *position, revision_of(data), len(data), self._now, entry=1
        )
        return [Version(info, False, partial(codec.encode, data))]


def _token(value: object) -> int:
    return validation.number(value, "fencing_token", highest=validation.MAX_PRESENTED_FENCE)
