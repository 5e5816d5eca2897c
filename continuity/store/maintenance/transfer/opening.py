"""Opens a file for importing: checks it as a whole, and tells the two kinds apart."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from continuity.conf import config
from continuity.store.maintenance.transfer import (
    export_expected,
    export_messages,
    export_reader,
    mobkit,
    schema,
)
from continuity.store.maintenance.transfer.export_writer import APPLICATION_ID
from continuity.store.maintenance.transfer.private_copy import private_copy
from continuity.store.maintenance.transfer.source import BadFile, Source, brief
from continuity.store.storage import adapter_tables

LONGEST_STATEMENT = 64 * 1024
ROOM_BESIDE_A_PAYLOAD = 128 * 1024


@contextmanager
def open_source(path: Path, now: datetime) -> Iterator[Source]:
    with private_copy(path) as file:
        # Loading the schema reads the table of statistics, and would evaluate its columns.
        file.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_STATEMENT)
        if file.execute("PRAGMA application_id").fetchone() == (APPLICATION_ID,):
            _check(file, export_reader.TABLES | export_messages.TABLES | export_expected.TABLES)
            yield export_reader.ExportFile(
                file, config().max_snapshot_bytes, config().max_message_bytes
            )
        else:
            yield mobkit.MobKitFile(file, now, dropped=_check(file, mobkit.TABLES))


def _check(file: sqlite3.Connection, needed: Collection[str]) -> list[str]:
    """Returns the tables that were too dangerous to keep in the copy."""
    try:
        dropped = schema.remove_computations(file, needed)
    except UnicodeDecodeError as error:
        # Python could not decode SQLite's message, which quotes the damaged statement.
        raise BadFile(f"It is damaged: {brief(error.object.decode(errors='replace'))}") from None
    largest = (
        max(config().max_snapshot_bytes, config().max_message_bytes, adapter_tables.LARGEST_PAYLOAD)
        + ROOM_BESIDE_A_PAYLOAD
    )
    file.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(largest, export_reader.LARGEST_INTEGER))
    if (verdict := file.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise BadFile(f"It is damaged or truncated: {brief(verdict)}")
    return dropped
