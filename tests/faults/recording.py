"""The record: each process logs a line before a call and a line after it, in a file of its own.

Times are CLOCK_MONOTONIC, which all processes share and no fault skews.
"""

import itertools
import json
import math
import os
import time
from collections import defaultdict
from dataclasses import dataclass, field

DONE, REFUSED, UNKNOWN = "done", "refused", "unknown"
# Leases and graces end by the database's wall clock, which is rounded and may be slewed.
CLOCK_TOLERANCE = 0.01


def now():
    return time.clock_gettime(time.CLOCK_MONOTONIC)


@dataclass(eq=False)
class Call:
    """The defaults describe a call whose worker died before it returned."""

    worker: str
    name: str
    identity: str
    args: dict = field(default_factory=dict)
    start: float = 0
    end: float = math.inf
    outcome: str = UNKNOWN
    result: object = None
    error: str | None = None
    detail: str = ""
    attempts: int = 1
    held_at: float = 0
    """A time at which the call's hold was not yet `lost`."""
    rides_along: bool = False
    """It shares a batch with another call, and is not counted as an operation."""

    @property
    def done(self):
        return self.outcome == DONE

    @property
    def answered(self):
        return self.outcome != UNKNOWN and self.error != "unavailable"

    @property
    def is_an_operation(self):
        return self.answered and not self.rides_along

    @property
    def token(self):
        return self.args.get("token")

    def __str__(self):
        return (
            f"{self.start:.4f}..{self.end:.4f} {self.worker} {self.name} {self.identity} "
            f"{self.args}: {self.outcome} {self.error or ''} {self.result} {self.detail}"
        )


def by_identity(calls):
    grouped = defaultdict(list)
    for call in calls:
        grouped[call.identity].append(call)
    return grouped


class Log:
    """Unbuffered, so that it is complete up to the moment of a SIGKILL. Threads may share one."""

    def __init__(self, directory, worker):
        self.worker = worker
        self._file = os.open(directory / f"{worker}.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self._numbers = itertools.count()

    def begin(self, name, identity, args):
        beginning = {"name": name, "identity": identity, "args": args, "start": now()}
        begun = next(self._numbers), beginning
        self._append(begun)
        return begun

    def end(self, begun, **ending):
        number, beginning = begun
        ending["end"] = now()
        self._append((number, ending))
        return Call(self.worker, **beginning, **ending)

    def note(self, name, identity, facts):
        """Logs what a handler saw. It is no operation, so it has no end."""
        self.begin(name, identity, facts)

    def _append(self, entry):
        os.write(self._file, json.dumps(entry).encode() + b"\n")


class Reader:
    """Follows the logs in a directory while they grow."""

    def __init__(self, directory):
        self.directory = directory
        self.calls, self.ended = [], []
        self._read, self._open_calls = {}, {}

    def catch_up(self):
        for entry in os.scandir(self.directory):
            if entry.name.endswith(".jsonl") and entry.stat().st_size > self._read.get(
                entry.name, 0
            ):
                self._follow(entry.name)
        return self.calls

    def _follow(self, name):
        with (self.directory / name).open("rb") as file:
            file.seek(self._read.setdefault(name, 0))
            # Read all at once. Read line by line, a line that is being written could come as two.
            *lines, _unfinished = file.read().split(b"\n")
        self._read[name] += sum(len(line) + 1 for line in lines)
        worker = name.removesuffix(".jsonl")
        for number, entry in map(json.loads, lines):
            if "start" in entry:
                self.calls.append(call := Call(worker, **entry))
                self._open_calls[worker, number] = call
            # An interrupt can make a worker log an end twice.
            elif call := self._open_calls.pop((worker, number), None):
                self.ended.append(call)
                vars(call).update(entry)
