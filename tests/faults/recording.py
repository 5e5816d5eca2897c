"""The record: each process logs a line before a call and a line after it, in a file of its own.

Times are CLOCK_MONOTONIC, which all processes share and no fault skews.
"""

import json
import math
import os
import time
from dataclasses import dataclass, field

DONE, REFUSED, UNKNOWN = "done", "refused", "unknown"


def now():
    return time.clock_gettime(time.CLOCK_MONOTONIC)


@dataclass(eq=False)
class Call:
    """As it stands, this is a call whose worker died before it returned."""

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

    @property
    def done(self):
        return self.outcome == DONE

    @property
    def answered(self):
        return self.outcome != UNKNOWN and self.error != "unavailable"

    @property
    def token(self):
        return self.args.get("token")

    def __str__(self):
        return (
            f"{self.start:.4f}..{self.end:.4f} {self.worker} {self.name} {self.identity} "
            f"{self.args}: {self.outcome} {self.error or ''} {self.result} {self.detail}"
        )


class Log:
    """Unbuffered, so that it is complete up to the moment of a SIGKILL."""

    def __init__(self, directory, worker):
        self.worker = worker
        self._path = directory / f"{worker}.jsonl"

    def begin(self, name, identity, args):
        begun = {"name": name, "identity": identity, "args": args, "start": now()}
        self._append(begun)
        return begun

    def end(self, begun, **ending):
        ending["end"] = now()
        self._append(ending)
        return Call(self.worker, **begun, **ending)

    def _append(self, entry):
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")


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
            # In one piece: line by line, one that is being written could come as two.
            *lines, _unfinished = file.read().split(b"\n")
        self._read[name] += sum(len(line) + 1 for line in lines)
        worker = name.removesuffix(".jsonl")
        for entry in map(json.loads, lines):
            if "start" in entry:
                self.calls.append(call := Call(worker, **entry))
                self._open_calls[worker] = call
            else:
                self.ended.append(call := self._open_calls.pop(worker))
                vars(call).update(entry)
