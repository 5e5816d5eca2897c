"""Copies the file to import into a nameless temporary database, which no crash leaves behind."""

import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from continuity.store.maintenance.transfer.scratch import scratch_directory
from continuity.store.maintenance.transfer.source import BadFile

MAGIC = b"SQLite format 3\0"
LOGS = ("-wal", "-journal")
LARGEST_PAGE = 65536
PAGES_AT_ONCE = 1024


@contextmanager
def private_copy(path: Path) -> Iterator[sqlite3.Connection]:
    real = path.resolve()
    page_size = _checked_page_size(real)
    before = _fingerprint(real)
    # SQLite never writes the page that has its lock bytes, so a log may skip one.
    most_pages = (sum(size for size, _ in before.values()) + LARGEST_PAGE) // page_size

    def check_size(status: int, remaining: int, pages: int) -> None:
        if pages > most_pages:
            raise BadFile(f"It is damaged: its log claims {pages} pages, which are not there.")

    # For an empty name, SQLite makes a temporary file and unlinks it at once.
    with closing(sqlite3.connect("")) as copy:
        with _open_without_writing(real, [log for log in LOGS if log in before]) as original:
            original.backup(copy, pages=PAGES_AT_ONCE, progress=check_size)
        if _fingerprint(real) != before:
            raise BadFile("It changed while it was read. Stop the program that writes it.")
        yield copy


@contextmanager
def _open_without_writing(path: Path, logs: list[str]) -> Iterator[sqlite3.Connection]:
    """Opens the file with its logs applied, and writes nothing to it or beside it."""
    if not logs:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as file:
            yield file
        return
    # SQLite finds a log only by its name, and even a read-only connection writes beside it.
    with scratch_directory("continuity-import-") as directory:
        for suffix in ("", *logs):
            shutil.copyfile(f"{path}{suffix}", directory / f"source{suffix}")
        with closing(sqlite3.connect(directory / "source")) as file:
            yield file


def _fingerprint(path: Path) -> dict[str, tuple[int, int]]:
    """The size and time of the file, and of each log that has content."""
    found = {
        suffix: each.stat() for suffix in ("", *LOGS) if (each := Path(f"{path}{suffix}")).exists()
    }
    return {
        suffix: (each.st_size, each.st_mtime_ns) for suffix, each in found.items() if each.st_size
    }


def _checked_page_size(path: Path) -> int:
    """SQLite would read the missing end of a page as zeros, in the middle of a snapshot."""
    with path.open("rb") as file:
        header = file.read(100)
    if not header.startswith(MAGIC):
        raise BadFile("It is not an SQLite file, as an export and a MobKit store are.")
    stated, pages = struct.unpack_from(">H10xI", header.ljust(100, b"\xff"), len(MAGIC))
    page_size: int = LARGEST_PAGE if stated <= 1 else stated
    if (size := path.stat().st_size) < pages * page_size:
        raise BadFile(f"It is truncated: it ends after {size} bytes.")
    return page_size
