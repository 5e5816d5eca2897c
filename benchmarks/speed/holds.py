"""Whole holds, and what a save inside one costs when little has changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import islice
from typing import Any
from unittest import mock
from uuid import uuid4

from django.db import connection

from benchmarks.harness.timing import Call, Timing, expect, interleaved
from benchmarks.speed.by_hand.contenders import PlainDjango
from benchmarks.speed.contender import TTL, Addresses, Leasing
from benchmarks.speed.etcd import Gateway
from benchmarks.speed.ours import InProcess, OverHTTP
from continuity.client import ContinuityClient
from continuity.holding.agent import Agent
from continuity.store import ContinuityStore
from continuity.store.storage import bases

CONTENDERS: tuple[type[Leasing], ...] = InProcess, PlainDjango, OverHTTP, Gateway
AS_DELTA, WHOLE = "stored as a delta", "stored whole"


def whole_holds(addresses: Addresses, versions: Iterator[bytes], rounds: int) -> dict[str, Timing]:
    """Times holds that take the lease, load, save and release."""
    contenders = [kind(addresses, str(uuid4())) for kind in CONTENDERS]
    last = next(versions)
    for each in contenders:
        each.save(last)
        each.release()

    def hold(contender: Leasing, expected: bytes, data: bytes) -> None:
        expect(contender.replace(data) == expected, f"{contender.name} lost what was saved.")

    def hold_for_the_next() -> dict[str, Call]:
        nonlocal last
        expected, last = last, next(versions)
        return {each.name: partial(hold, each, expected, last) for each in contenders}

    return interleaved(rounds, hold_for_the_next)


def held_saves(addresses: Addresses, versions: Iterator[bytes], rounds: int) -> dict[str, Timing]:
    plain, data = PlainDjango(addresses, str(uuid4())), b""

    def save_the_next() -> dict[str, Call]:
        nonlocal data
        data = next(versions)
        return {InProcess.name: partial(agent.save, data), plain.name: partial(plain.save, data)}

    with _held(ContinuityStore(), versions) as agent:
        timings = interleaved(rounds, save_the_next)
        expect(agent.load() == plain.load() == data, "What was saved is lost.")
    return timings


def log_bytes(addresses: Addresses, versions: Iterator[bytes], saves: int) -> dict[str, float]:
    """How much each save adds to PostgreSQL's write-ahead log, on average."""
    plain, written = PlainDjango(addresses, str(uuid4())), {}
    with _held(ContinuityStore(), versions) as agent:
        plain.save(agent.load() or b"")
        same_for_both = list(islice(versions, saves))
        for name, save in ((InProcess.name, agent.save), (plain.name, plain.save)):
            before = _log_position()
            for data in same_for_both:
                save(data)
            written[name] = (_log_position() - before) / saves
    return written


def uploaded_bytes(addresses: Addresses, versions: Iterator[bytes], saves: int) -> float:
    """The mean size of a save's request, with its headers."""
    sizes, send = [], HTTPConnection.send

    def counted(self: HTTPConnection, data: Any) -> None:
        sizes.append(len(data))
        send(self, data)

    with (
        ContinuityClient(addresses.api, addresses.api_token) as client,
        _held(client, versions) as agent,
    ):
        with mock.patch.object(HTTPConnection, "send", counted):
            for data in islice(versions, saves):
                agent.save(data)
        expect(agent.load() == data, "What was saved is lost.")
    return sum(sizes) / saves


def loads(addresses: Addresses, versions: Iterator[bytes], rounds: int) -> dict[str, Timing]:
    """Times loads of the same bytes, stored whole and as a delta ten saves after its base."""
    stored = {name: InProcess(addresses, str(uuid4())) for name in (AS_DELTA, WHOLE)}
    for data in islice(versions, 12):
        for name, each in stored.items():
            with mock.patch.object(bases, "SMALLEST", len(data) + 1 if name == WHOLE else 0):
                each.save(data)
    expect(all(each.load() == data for each in stored.values()), "What was saved is lost.")
    return interleaved(rounds, lambda: {name: each.load for name, each in stored.items()})


@contextmanager
def _held(
    backend: ContinuityStore | ContinuityClient, versions: Iterator[bytes]
) -> Iterator[Agent]:
    with backend.hold(uuid4(), ttl=TTL) as agent:
        agent.save(next(versions))
        yield agent


def _log_position() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_current_wal_insert_lsn() - '0/0'")
        return int(cursor.fetchone()[0])
