"""Endless versions of exactly one size."""

import json
import random
from collections.abc import Iterator
from itertools import cycle

from examples.takeover.transcript import Message

KIB = 1024
SIZES = {"4 KiB": 4 * KIB, "64 KiB": 64 * KIB, "1 MiB": 1024 * KIB}
LARGE_SIZES = {"1 MiB": 1024 * KIB, "16 MiB": 16 * 1024 * KIB}


def growing(messages: list[Message], size: int) -> Iterator[bytes]:
    """Each version gains a message and new counters, and loses as many of its oldest bytes."""
    said = bytearray()
    for turn, message in enumerate(cycle(messages), 1):
        said += json.dumps({"n": turn, **message}).encode() + b", "
        del said[:-size]
        start = b'{"turn": %d, "messages": [' % turn
        end = b'], "usage": {"tokens": %d}}' % (311 * turn)
        if len(said) == size:
            yield start + said[len(start) + len(end) :] + end


def incompressible(size: int) -> Iterator[bytes]:
    """No version has anything in common with another."""
    chance = random.Random(size)
    while True:
        yield chance.randbytes(size)
