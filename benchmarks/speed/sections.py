"""Continuity against plain Django, etcd, DBOS and procrastinate, section by section."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from django.db import connection, connections

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.harness.timing import Timing
from benchmarks.speed import chart, growth, holds, latency, payloads, throughput, waking
from benchmarks.speed.appointments import sections as appointments
from benchmarks.speed.by_hand.contenders import PlainDjango
from benchmarks.speed.contender import Addresses
from benchmarks.speed.etcd import Gateway
from benchmarks.speed.inbox import sections as inbox
from benchmarks.speed.ours import InProcess, OverHTTP
from benchmarks.speed.payloads import KIB, LARGE_SIZES, SIZES
from benchmarks.speed.streams import sections as streams
from benchmarks.speed.waiters import Listening, Polling
from devtools import processes
from examples.takeover.transcript import Message

PACKAGES = "Django", "djangorestframework", "psycopg", "gunicorn", "grpcio", "dbos", "procrastinate"
RIVALS = {InProcess.name: PlainDjango.name, OverHTTP.name: Gateway.name}
SAVE_TARGETS = {
    InProcess.name: dict(zip(SIZES, (1.1, 0.75, 0.3), strict=True)),
    OverHTTP.name: dict(zip(SIZES, (3.5, 1.0, 0.25), strict=True)),
}
HOLD_TARGETS = {
    InProcess.name: dict(zip(SIZES, (1.1, 0.8, 0.3), strict=True)),
    OverHTTP.name: dict(zip(SIZES, (2.5, 1.5, 0.35), strict=True)),
}
HELD_SAVE_TARGETS = dict(zip(LARGE_SIZES, (0.16, 0.1), strict=True))
LOG_TARGET, UPLOAD_TARGET, LOAD_TARGET = 0.08, 0.02, 1.3
RENEWAL_TARGET = 25
SAVES_TO_WAKE_TARGET = 5
MANY_WAITERS_TARGET = 2

Columns = dict[str, dict[str, Timing]]


@dataclass(frozen=True)
class Effort:
    rounds: int = 200
    large_rounds: int = 100
    seconds: float = 1
    identities: int = 10_000
    history: int = 1000
    waiters: int = 1000
    waiting_seconds: float = 10


QUICK = Effort(
    rounds=3,
    large_rounds=2,
    seconds=0.02,
    identities=20,
    history=10,
    waiters=20,
    waiting_seconds=0.6,
)


def run(host: Host, options: Options) -> None:
    effort, messages = QUICK if options.quick else Effort(), options.messages
    _create_databases()
    addresses = Addresses(host.api, host.api_token, host.etcd)
    sections: dict[str, Callable[[], object]] = {
        "holds": partial(_holds, addresses, messages, effort),
        "deltas": partial(_deltas, addresses, messages, effort),
        "saves": partial(_saves_and_loads, addresses, messages, effort, options.chart),
        "incompressible": partial(_saves_and_loads, addresses, None, effort),
        "leases": partial(_leases, addresses, effort),
        "waking": partial(_waking, addresses, messages, effort),
        "waiters": partial(_cost_of_waiting, effort),
        **inbox.by_name(host, addresses, options),
        **streams.by_name(host, addresses, options),
        **appointments.by_name(host, addresses, options),
        "throughput": partial(_throughput, addresses, messages, effort),
        "growth": partial(_growth, messages, effort),
    }
    chosen = {
        given: [name for name in sections if given in (name, name.partition("-")[0])]
        for given in options.only or sections
    }
    if unknown := [given for given, names in chosen.items() if not names]:
        raise SystemExit(f"No section {min(unknown)!r}. Choose from {', '.join(sections)}.")
    for name in ("postgres", "etcd"):
        print(processes.run(processes.program(name), "--version").stdout.splitlines()[0])
    print(*(f"{name} {version(name)}" for name in PACKAGES), sep=", ")
    print("Times are in ms: the median, and in brackets the 99th percentile.")
    for name in dict.fromkeys(chain(*chosen.values())):
        sections[name]()


def _create_databases() -> None:
    """Copies of the empty store, for the sections that compare one store with another."""
    with connection.cursor() as cursor:
        for alias in connections:
            if alias != connection.alias:
                cursor.execute(f"CREATE DATABASE {alias} TEMPLATE postgres")


def _holds(addresses: Addresses, messages: list[Message], effort: Effort) -> None:
    columns = {
        label: holds.whole_holds(addresses, payloads.growing(messages, size), effort.rounds)
        for label, size in SIZES.items()
    }
    _contest("Hold, load, save and release", columns, HOLD_TARGETS)


def _deltas(addresses: Addresses, messages: list[Message], effort: Effort) -> None:
    versions, count = partial(payloads.growing, messages), effort.large_rounds
    ours, plain = InProcess.name, PlainDjango.name
    saves = {
        label: holds.held_saves(addresses, versions(size), count)
        for label, size in LARGE_SIZES.items()
    }
    medians = [
        tables.ratio(each[ours] / each[plain], HELD_SAVE_TARGETS[label])
        for label, each in saves.items()
    ]
    means = [tables.ratio(each[ours].mean_ms / each[plain].mean_ms) for each in saves.values()]
    rows = [*tables.by_contender(saves), [f"{ours} / {plain}", *medians], ["by the mean", *means]]
    tables.show("A held save that adds one message", ["", *saves], rows)

    size = SIZES["1 MiB"]
    log = holds.log_bytes(addresses, versions(size), count)
    sent = holds.uploaded_bytes(addresses, versions(size), count)
    amounts = [
        ("write-ahead log, against plain Django's", log[ours], log[plain], LOG_TARGET),
        ("uploaded, against the snapshot", sent, size, UPLOAD_TARGET),
    ]
    rows = [
        [what, f"{own:,.0f}", f"{other:,.0f}", tables.ratio(own / other, target)]
        for what, own, other, target in amounts
    ]
    tables.show("Bytes for each such save of 1 MiB", ["", "ours", "against", "ratio"], rows)

    loads = {
        label: holds.loads(addresses, versions(size), count)
        for label, size in {"128 KiB": 128 * KIB, **LARGE_SIZES}.items()
    }
    ratios = [
        tables.ratio(each[holds.AS_DELTA] / each[holds.WHOLE], LOAD_TARGET)
        for each in loads.values()
    ]
    rows = [*tables.by_contender(loads), ["ratio", *ratios]]
    tables.show("Loading a snapshot", ["", *loads], rows)


def _saves_and_loads(
    addresses: Addresses, messages: list[Message] | None, effort: Effort, svg: Path | None = None
) -> None:
    versions = partial(payloads.growing, messages) if messages else payloads.incompressible
    what = "a conversation" if messages else "incompressible bytes"
    saves: Columns = {}
    loads: Columns = {}
    for label, size in SIZES.items():
        measured = latency.saves_and_loads(addresses, versions(size), effort.rounds)
        saves[label], loads[label] = measured
    _contest(f"Saving {what}", saves, SAVE_TARGETS if messages else None)
    _contest(f"Loading {what}", loads)
    if svg:
        chart.draw(saves, svg)


def _contest(
    title: str, columns: Columns, targets: dict[str, dict[str, float]] | None = None
) -> None:
    def ratios(ours: str) -> list[str]:
        return [
            tables.ratio(each[ours] / each[RIVALS[ours]], targets[ours][label] if targets else None)
            for label, each in columns.items()
        ]

    compared = [[f"{ours} / {rival}", *ratios(ours)] for ours, rival in RIVALS.items()]
    tables.show(title, ["", *columns], [*tables.by_contender(columns), *compared])


def _leases(addresses: Addresses, effort: Effort) -> None:
    _contest("Leases", latency.leases(addresses, effort.rounds))
    tables.small_and_large(
        "Leases in one call", {"renew": latency.renewals(effort.rounds)}, RENEWAL_TARGET
    )


def _waking(addresses: Addresses, messages: list[Message], effort: Effort) -> None:
    def row(name: str) -> list[str]:
        target = SAVES_TO_WAKE_TARGET if name == Listening.name else None
        save, *delays = (column[name] for column in columns.values())
        in_saves = [tables.ratio(each / save, target) for each in delays]
        return [name, *map(tables.times, (save, *delays)), *in_saves]

    columns = waking.delays(addresses, payloads.growing(messages, SIZES["4 KiB"]), effort.rounds)
    head = ["", *columns, "next block, in saves", "watcher, in saves"]
    tables.show("Waking another process", head, map(row, columns[waking.SAVE]))


def _cost_of_waiting(effort: Effort) -> None:
    counts, rows = (10, effort.waiters), []
    for kind in (Listening, Polling):
        few, many = (waking.queries_a_second(kind, n, effort.waiting_seconds) for n in counts)
        ratio = tables.ratio(many / few, MANY_WAITERS_TARGET)
        rows.append([kind.name, f"{few:.1f}", f"{many:.1f}", ratio])
    tables.show("Queries a second", ["waiting tasks", *map("{:,}".format, counts), "ratio"], rows)


def _throughput(addresses: Addresses, messages: list[Message], effort: Effort) -> None:
    rates = throughput.saves_a_second(addresses, messages, effort.seconds)
    rows = [[name, *(f"{each[name]:,.0f}" for each in rates.values())] for name in rates[1]]
    tables.show(f"Saves of {throughput.SIZE} a second", ["workers", *map(str, rates)], rows)


def _growth(messages: list[Message], effort: Effort) -> None:
    versions = partial(payloads.growing, messages, SIZES["4 KiB"])
    identities = growth.by_identities(versions, effort.identities, effort.rounds)
    tables.small_and_large("Identities in the store", identities, growth.TARGET)
    history = growth.by_history(versions, effort.history, effort.rounds)
    tables.small_and_large("Versions in the history", history, growth.TARGET)
