"""The sections on schedules, named timers and replies, each with its targets."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.speed import growth, payloads
from benchmarks.speed.appointments import replies, schedules, timers
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.queues import OurInbox
from benchmarks.speed.inbox.traffic import AGENTS, Workload

MARKERS_TARGET = 1


@dataclass(frozen=True)
class Effort:
    agents: int = AGENTS
    idle_schedules: int = 100_000
    ticks: int = 10_000
    quiet_messages: int = 100
    pushes: int = 10_000
    rounds: int = 200


QUICK = Effort(agents=3, idle_schedules=20, ticks=60, quiet_messages=2, pushes=10, rounds=3)


def by_name(host: Host, addresses: Addresses, options: Options) -> dict[str, Callable[[], object]]:
    effort = QUICK if options.quick else Effort()
    state = next(payloads.growing(options.messages, payloads.SIZES["4 KiB"]))
    workload = Workload(addresses, effort.agents, state)
    return {
        "appointments-idle": partial(_idle, effort),
        "appointments-burst": partial(_burst, host, workload, effort),
        "appointments-timers": partial(_timers, effort),
        "appointments-replies": partial(_replies, effort),
    }


def _idle(effort: Effort) -> None:
    calls = schedules.finding_work(effort.idle_schedules, effort.rounds)
    tables.small_and_large("Schedules that are not due", calls, growth.TARGET)


def _burst(host: Host, workload: Workload, effort: Effort) -> None:
    def row(label: str, database: str, kind: type[OurInbox]) -> list[str]:
        measure = partial(schedules.burst, workload, effort.ticks, effort.quiet_messages, kind)
        burst = fresh_process.run(measure, f"{host.postgresql.url.rpartition('/')[0]}/{database}")
        both = burst.quiet_ms, burst.busy_ms
        delays = [f"{statistics.median(ms):.2f} ({max(ms):.1f})" for ms in both]
        quiet, busy = map(statistics.median, both)
        rate = f"{burst.ticks_a_second:,.0f}"
        return [label, *delays, tables.ratio(busy / quiet), str(len(burst.busy_ms)), rate]

    rows = [
        row("only sends the ticks", "sent_ticks", OurInbox),
        row("also runs their turns", "handled_ticks", schedules.WithTicks),
    ]
    title = f"From a chat's send to its commit, with {effort.ticks:,} ticks due (worst in brackets)"
    head = ["the chat's worker", "before", "meanwhile", "ratio", "chat messages", "ticks a second"]
    tables.show(title, head, rows)


def _timers(effort: Effort) -> None:
    ways, markers = timers.compare(effort.pushes, effort.rounds)
    tables.small_and_large("Pushing a named timer back", ways, growth.TARGET)
    print(f"\nMarkers left: {tables.count(markers, MARKERS_TARGET)}")


def _replies(effort: Effort) -> None:
    ways = replies.compare(effort.rounds)
    by_hand, as_reply = ways.values()
    row = ["a send and three turns", *map(tables.times, ways.values())]
    head = ["", *ways, "ratio"]
    tables.show("A question and its answer", head, [[*row, tables.ratio(as_reply / by_hand)]])
