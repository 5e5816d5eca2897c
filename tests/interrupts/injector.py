"""Raises an exception at one chosen point of a call, as a signal handler might.

The points are where Python runs signal handlers: on entering a function, and on returning from C.
"""

import asyncio
import os
import random
import re
import sys
from collections import Counter
from io import IOBase
from traceback import walk_stack
from typing import NamedTuple

EVERY_POINT = bool(os.environ.get("EVERY_POINT"))

TRANSACTIONS_LOCKS_AND_HOLDS = re.compile(
    r"continuity/(?!protocol/validation|types|conf|fields|db/(rows|values|instants)"
    r"|store/storage/(codec|cipher|payloads))"
    r"|django/db/(transaction|backends/base/base)\.py"
    r"|/(threading|contextlib|queue)\.py|urllib3/connectionpool\.py"
)


class SoftTimeLimit(Exception):
    """Celery's is an ordinary exception."""


class ControlC(KeyboardInterrupt):
    pass


INTERRUPTS = SoftTimeLimit, ControlC


class Place(NamedTuple):
    file: str
    line: int
    called: str


class Point(NamedTuple):
    place: Place
    visit: int


class Injector:
    """Raises at the target. Without one, it notes the points that its block passes."""

    def __init__(self, target=None, kind=None, inside="continuity."):
        self._inside = inside
        self.points, self.has_raised, self.raised_in_finaliser = [], False, False
        self._target, self._kind = target, kind
        self._visits = Counter()

    def start(self):
        sys.setprofile(self._see)

    def stop(self):
        sys.setprofile(None)

    def _see(self, frame, event, argument):
        if self._target and frame.f_code.co_filename != self._target.place.file:
            return
        if event not in ("call", "c_return") or not _is_inside(self._inside, frame):
            return
        called = argument.__name__ if event == "c_return" else ""
        place = Place(frame.f_code.co_filename, frame.f_lineno, called)
        self._visits[place] += 1
        point = Point(place, self._visits[place])
        if not self._target:
            self.points.append(point)
        elif point == self._target:
            self.has_raised, self.raised_in_finaliser = True, _is_finalising_a_file(frame)
            raise self._kind


def _is_inside(package, frame):
    """Not in a test's own lines, or between two steps of a task, where asyncio itself may hang."""
    if (loop := asyncio._get_running_loop()) and not asyncio.current_task(loop):
        return False
    while frame and not frame.f_globals["__name__"].startswith((package, "tests.")):
        frame = frame.f_back
    return bool(frame) and frame.f_globals["__name__"].startswith(package)


def _is_finalising_a_file(frame):
    """Before Python 3.13, an exception is then dropped without a word."""
    for each, _ in walk_stack(frame):
        if each.f_code.co_name in ("close", "closed"):
            owner = each.f_locals.get("self")
            is_asking = each.f_code.co_name == "closed"
            if isinstance(owner, IOBase) and (is_asking or hasattr(owner, "_finalizing")):
                return True
    return False


def choose(points, each_place, sample):
    """Points, each with the kind of exception to raise there. `each_place` matches file names."""
    chance = random.Random(12)
    chosen = points
    if not EVERY_POINT:
        visits = {}
        for point in points:
            if each_place and each_place.search(point.place.file):
                visits.setdefault(point.place, []).append(point)
        chosen = [chance.choice(each) for each in visits.values()]
        chosen += chance.sample(points, min(sample, len(points)))
    return [(point, chance.choice(INTERRUPTS)) for point in chosen]
