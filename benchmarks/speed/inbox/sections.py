"""The inbox's sections, each with its targets."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.harness.timing import summary
from benchmarks.speed import growth, payloads
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox import at_once, old_transaction, race, round_trips, stored_messages
from benchmarks.speed.inbox.queues import Dbos, OurInbox, OurInboxOverHTTP, Procrastinate, Queue
from benchmarks.speed.inbox.traffic import AGENTS, Workload

Pair = tuple[type[Queue], type[Queue]]

RATE_TARGETS: dict[Pair, float] = {(OurInbox, Procrastinate): 1.1, (OurInbox, Dbos): 1.2}
DELAY_TARGETS: dict[Pair, float] = {(OurInbox, Procrastinate): 1.6, (OurInbox, Dbos): 0.7}
ROUND_TRIPS_TARGET = 30
TIME_AT_ONCE_TARGET, MEMORY_AT_ONCE_TARGET = 1.3, 2


@dataclass(frozen=True)
class Effort:
    agents: int = AGENTS
    races: int = 5
    repeats: int = 3
    in_a_burst: int = 480
    one_by_one: int = 20
    # In seconds. After the longer pause, threads that are idle have closed their connections.
    pauses: tuple[float, ...] = (0.15,) * 21 + (3,) * 3
    at_once: tuple[int, int] = 200, 2000
    model_seconds: float = 2
    old_transaction_turns: int = 8500
    counted_turns: int = 200
    stored_messages: int = 10_000
    rounds: int = 200


QUICK = Effort(
    agents=3,
    races=1,
    repeats=1,
    in_a_burst=10,
    one_by_one=2,
    pauses=(0.15,) * 3,
    at_once=(2, 20),
    model_seconds=0.05,
    old_transaction_turns=10,
    counted_turns=10,
    stored_messages=20,
    rounds=3,
)


def by_name(host: Host, addresses: Addresses, options: Options) -> dict[str, Callable[[], object]]:
    def both(pair: Pair, repeats: int) -> None:
        _rate(pair, workload, effort, repeats)
        _delay(pair, workload, effort, repeats)

    effort = QUICK if options.quick else Effort()
    state = next(payloads.growing(options.messages, payloads.SIZES["4 KiB"]))
    workload = Workload(addresses, effort.agents, state)
    return {
        "inbox-rate": partial(_rate, (OurInbox, Procrastinate), workload, effort, effort.races),
        "inbox-delay": partial(_delay, (OurInbox, Procrastinate), workload, effort, effort.races),
        "inbox-dbos": partial(both, (OurInbox, Dbos), effort.repeats),
        "inbox-trips": partial(_round_trips, host, workload, effort),
        "inbox-async": partial(_at_once, workload, effort),
        "inbox-old-transaction": partial(_old_transaction, host, workload, effort),
        "inbox-growth": partial(_growth, effort),
        # Last, because for a few seconds the server goes on polling for a client that has gone.
        "inbox-http": partial(both, (OurInboxOverHTTP, Procrastinate), effort.repeats),
    }


def _rate(pair: Pair, workload: Workload, effort: Effort, repeats: int) -> None:
    rates = race.runs(pair, partial(race.rate, workload, effort.in_a_burst), repeats)
    rows = [
        [name, f"{statistics.median(each):,.0f}", ", ".join(map("{:.0f}".format, each))]
        for name, each in rates.items()
    ]
    ours, rival = map(statistics.median, rates.values())
    rows += [
        [" / ".join(rates), tables.ratio(ours / rival, RATE_TARGETS.get(pair), at_least=True), ""]
    ]
    tables.show("Messages a second, sending included", ["", "median", "each run"], rows)


def _delay(pair: Pair, workload: Workload, effort: Effort, repeats: int) -> None:
    delays = race.runs(pair, partial(race.delays, workload, effort.one_by_one), repeats)
    ours, rival = timings = [summary(list(chain(*each))) for each in delays.values()]
    rows = [
        [name, tables.times(timing), ", ".join(f"{statistics.median(ms):.1f}" for ms in runs)]
        for (name, runs), timing in zip(delays.items(), timings, strict=True)
    ]
    rows += [[" / ".join(delays), tables.ratio(ours / rival, DELAY_TARGETS.get(pair)), ""]]
    tables.show("From a send to its commit", ["", "all runs", "each run's median"], rows)


def _round_trips(host: Host, workload: Workload, effort: Effort) -> None:
    ours, rival = (
        round_trips.for_a_message(host.postgresql, workload, kind, effort.pauses)
        for kind in (OurInbox, Procrastinate)
    )
    rows = [
        [OurInbox.name, *(tables.count(each, ROUND_TRIPS_TARGET) for each in ours.values())],
        [Procrastinate.name, *map(tables.count, rival.values())],
    ]
    head = ["", *(f"idle for {pause:g} s" for pause in ours)]
    tables.show("Round trips for a send and its turn", head, rows)


def _at_once(workload: Workload, effort: Effort) -> None:
    few, many = at_once.costs(effort.at_once, workload.state, effort.model_seconds, effort.repeats)
    labels = "time for each turn", "the worker's processor time for each", "peak memory, in MiB"
    targets = TIME_AT_ONCE_TARGET, None, MEMORY_AT_ONCE_TARGET
    rows = [
        [label, f"{small:.2f}", f"{large:.2f}", tables.ratio(large / small, target)]
        for label, small, large, target in zip(labels, few, many, targets, strict=True)
    ]
    tables.show("Async turns at once", ["", *map("{:,}".format, effort.at_once), "ratio"], rows)


def _old_transaction(host: Host, workload: Workload, effort: Effort) -> None:
    after = effort.old_transaction_turns
    without, beside = (
        old_transaction.buffer_reads(
            host.postgresql,
            workload,
            is_open=is_open,
            after=after,
            turns=effort.counted_turns,
            repeats=effort.repeats,
        )
        for is_open in (False, True)
    )
    row = ["send and turn", f"{without:,.0f}", f"{beside:,.0f}", tables.ratio(beside / without)]
    head = ["", "no old transaction", "one open all along", "ratio"]
    tables.show(f"Buffer reads after {after:,} turns", head, [row])


def _growth(effort: Effort) -> None:
    grown = stored_messages.compare(effort.stored_messages, effort.rounds)
    tables.small_and_large("Messages in the store", {"send and turn": grown}, growth.TARGET)
