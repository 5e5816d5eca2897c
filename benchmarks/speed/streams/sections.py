"""The sections on streams and stops, each with its targets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.speed import growth, payloads
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox.queues import Dbos
from benchmarks.speed.streams import delays, rate, resuming, steady
from benchmarks.speed.streams.turns import PATHS, Path
from benchmarks.speed.waiters import Listening, LongPolling

RATE_TARGET = 10
TRANSACTIONS_TARGET = 0.1
# A chunk may take this long to be stored, and then as many saves as an interrupt.
STORED_WITHIN_MS, SAVES_TARGET = 50, 5


@dataclass(frozen=True)
class Effort:
    at_once: int = 200
    racing_seconds: float = 2
    steady_seconds: float = 10
    steady_paths: tuple[Path, ...] = PATHS
    delays: int = 40
    short_stream: int = 10_000
    rounds: int = 200


QUICK = Effort(
    at_once=3,
    racing_seconds=0.02,
    steady_seconds=0.2,
    steady_paths=(Listening,),
    delays=2,
    short_stream=20,
    rounds=3,
)


def by_name(host: Host, addresses: Addresses, options: Options) -> dict[str, Callable[[], object]]:
    effort = QUICK if options.quick else Effort()
    versions = payloads.growing(options.messages, payloads.SIZES["4 KiB"])
    return {
        "streams-rate": partial(_rate, addresses, effort),
        "streams-resume": partial(_resuming, addresses, effort),
        "streams-steady": partial(_steady, host, addresses, effort),
        "streams-delay": partial(_delays, addresses, versions, effort),
    }


def _for_listening(name: str, target: float) -> float | None:
    return target if name == Listening.name else None


def _rate(addresses: Addresses, effort: Effort) -> None:
    rates = rate.rates(addresses, effort.at_once, effort.racing_seconds)
    rows = [
        [name, *(f"{each.chunks_a_second:,.0f} ({each.processor_ms:.3f})" for each in own.values())]
        for name, own in rates.items()
    ]
    for name in (Listening.name, LongPolling.name):
        target = _for_listening(name, RATE_TARGET)
        ratios = (
            tables.ratio(
                ours.chunks_a_second / rates[Dbos.name][style].chunks_a_second,
                target,
                at_least=True,
            )
            for style, ours in rates[name].items()
        )
        rows.append([f"{name} / {Dbos.name}", *ratios])
    title = f"Chunks a second from {effort.at_once} turns (the worker's processor time for each)"
    tables.show(title, ["", *rate.STYLES], rows)


def _resuming(addresses: Addresses, effort: Effort) -> None:
    resumed = resuming.compare(addresses, effort.short_stream, effort.rounds)
    tables.small_and_large("Resuming near the end of so many chunks", resumed, growth.TARGET)


def _steady(host: Host, addresses: Addresses, effort: Effort) -> None:
    rows = []
    for path in effort.steady_paths:
        load = steady.measure(
            host.postgresql, path, addresses, effort.at_once, effort.steady_seconds
        )
        shown = tables.ratio(load.transactions, _for_listening(path.name, TRANSACTIONS_TARGET))
        used = f"{load.worker_ms:.3f}", f"{load.reader_ms:.3f}"
        rows.append([path.name, shown, tables.times(load.delay), *used])
    head = ["", "transactions", "emit to reader", "worker's processor time", "reader's"]
    title = f"For each chunk, with {effort.at_once} turns at {steady.CHUNKS_A_SECOND} a second"
    tables.show(title, head, rows)


def _delays(addresses: Addresses, versions: Iterator[bytes], effort: Effort) -> None:
    emits, interrupts = delays.emits_and_interrupts(addresses, versions, effort.delays)
    head, rows = ["", delays.SAVE, delays.DELAY], []
    for name, each in emits.items():
        save, delay = each.values()
        share = delay.median_ms / (STORED_WITHIN_MS + SAVES_TARGET * save.median_ms)
        shown = tables.ratio(share, _for_listening(name, 1))
        rows.append([name, tables.times(save), tables.times(delay), shown])
    allowance = f"against {STORED_WITHIN_MS} ms and {SAVES_TARGET} saves"
    tables.show("From emit to a reader in another process", [*head, allowance], rows)
    rows = []
    for name, each in interrupts.items():
        save, delay = each.values()
        shown = tables.ratio(delay / save, _for_listening(name, SAVES_TARGET))
        rows.append([name, tables.times(save), tables.times(delay), shown])
    tables.show("From interrupt until the handler knows", [*head, "in saves"], rows)
