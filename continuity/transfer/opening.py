"""Tells the two kinds of file apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from continuity.conf import config
from continuity.transfer.export_reader import ExportFile
from continuity.transfer.export_writer import APPLICATION_ID
from continuity.transfer.mobkit import MobKitFile
from continuity.transfer.source import BadFile, Source, private_copy, tables


@contextmanager
def open_source(path: Path, now: datetime) -> Iterator[Source]:
    with private_copy(path) as file:
        if file.execute("PRAGMA application_id").fetchone() == (APPLICATION_ID,):
            yield ExportFile(file, config().max_snapshot_bytes)
        elif missing := {MobKitFile.record_table, MobKitFile.version_table} - tables(file):
            raise BadFile(f"It is no export, and has no table {min(missing)} as MobKit's has.")
        else:
            yield MobKitFile(file, now)
