"""Where an export goes: a file that appears atomically, and never replaces a non-empty file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from continuity.store.maintenance.transfer.scratch import scratch_directory


@contextmanager
def new_file(path: Path) -> Iterator[sqlite3.Connection]:
    """The file appears at `path` only if the block succeeds. Only its owner can read it."""
    _check_vacant(path)
    with scratch_directory(".continuity-export-", path.parent) as directory:
        unfinished = directory / "export"
        unfinished.touch(mode=0o600)
        with closing(sqlite3.connect(unfinished)) as file:
            yield file
        _flush(unfinished, os.O_RDWR)
        _publish(unfinished, path)
    # Without this, a crash could lose the file's name. Not every system can sync a directory.
    with suppress(OSError):
        _flush(path.parent, os.O_RDONLY)


def _check_vacant(path: Path) -> None:
    if path.exists() and not (path.is_file() and path.stat().st_size == 0):
        raise FileExistsError("It exists already, and an export never overwrites a file.")


def _publish(finished: Path, path: Path) -> None:
    try:
        # Unlike a rename, this fails if another export has taken the name meanwhile.
        path.hardlink_to(finished)
    except OSError:
        # The file there may be empty, or the file system may have no links.
        _check_vacant(path)
        finished.replace(path)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
