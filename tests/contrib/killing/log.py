"""What has happened in the current chat, in order, in this process and its forks."""

import fcntl
import itertools
import json
import os
import signal
import tempfile

_file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
fcntl.fcntl(_file, fcntl.F_SETFL, os.O_APPEND)
_points_left = itertools.repeat(1)


def clear():
    _file.truncate(0)


def write(kind, **details):
    _file.write(json.dumps({"kind": kind, **details}).encode() + b"\n")


def read(*kinds):
    written = os.pread(_file.fileno(), os.fstat(_file.fileno()).st_size, 0)
    # Another thread may be in the middle of the last line.
    entries = map(json.loads, written.split(b"\n")[:-1])
    return [each for each in entries if not kinds or each["kind"] in kinds]


def point(kind, **details):
    """Writes an entry, and kills this process if this is the point that kill_at() chose."""
    write(kind, **details)
    if next(_points_left) == 0:
        write("fatal", point=kind)
        os.kill(os.getpid(), signal.SIGKILL)


def kill_at(number):
    global _points_left
    _points_left = itertools.count(number - 1, -1)
