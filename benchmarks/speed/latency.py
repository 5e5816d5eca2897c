"""One call at a time: saves, loads and leases."""

from collections.abc import Iterator
from functools import partial
from uuid import uuid4

from benchmarks.harness.timing import Call, Timing, expect, interleaved
from benchmarks.speed.by_hand.contenders import OneStatement, PlainDjango
from benchmarks.speed.contender import HOLDER, TTL, Addresses, Contender, Leasing
from benchmarks.speed.etcd import Gateway, OverGRPC
from benchmarks.speed.ours import InProcess, OverHTTP
from continuity.store import ContinuityStore
from continuity.types import LeaseGrant

CONTENDERS: tuple[type[Contender], ...] = (
    InProcess,
    PlainDjango,
    OneStatement,
    OverHTTP,
    Gateway,
    OverGRPC,
)
BATCH = 1000


def saves_and_loads(
    addresses: Addresses, versions: Iterator[bytes], rounds: int
) -> tuple[dict[str, Timing], dict[str, Timing]]:
    contenders = [kind(addresses, str(uuid4())) for kind in CONTENDERS]
    data = b""

    def save_the_next() -> dict[str, Call]:
        nonlocal data
        data = next(versions)
        return {each.name: partial(each.save, data) for each in contenders}

    saves = interleaved(rounds, save_the_next)
    for each in contenders:
        expect(each.load() == data, f"{each.name} did not keep what was saved.")
    return saves, interleaved(rounds, lambda: {each.name: each.load for each in contenders})


def leases(addresses: Addresses, rounds: int) -> dict[str, dict[str, Timing]]:
    holders = [kind(addresses, str(uuid4())) for kind in CONTENDERS if issubclass(kind, Leasing)]

    def release_untimed() -> dict[str, Call]:
        for each in holders:
            each.release()
        return {each.name: each.acquire for each in holders}

    def acquire_untimed() -> dict[str, Call]:
        for each in holders:
            each.acquire()
        return {each.name: each.release for each in holders}

    acquiring = interleaved(rounds, release_untimed)
    release_untimed()
    return {"acquire": acquiring, "release": interleaved(rounds, acquire_untimed)}


def renewals(rounds: int) -> dict[str, Timing]:
    store = ContinuityStore()

    def renewal(count: int) -> Call:
        acquired = store.acquire_leases([uuid4() for _ in range(count)], HOLDER, ttl=TTL)
        grants = [each for each in acquired.values() if isinstance(each, LeaseGrant)]
        expect(len(grants) == count, "A lease is taken.")
        return lambda: expect(all(store.renew_leases(grants).values()), "A lease was lost.")

    calls = {f"{count:,}": renewal(count) for count in (1, BATCH)}
    return interleaved(rounds, lambda: calls)
