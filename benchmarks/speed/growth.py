"""The same calls on two stores, one ten times the size of the other."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice

from django.apps import apps
from django.db import connections
from django.db.models import Model
from django.test import override_settings

from benchmarks.harness.timing import WARM_UP, Call, Timing, expect, interleaved
from benchmarks.speed.contender import HOLDER, TTL
from continuity.store import ContinuityStore
from continuity.types import Record

FACTOR = 10
TARGET = 1.3
FIRST = "agent:0"
PAGE = 1000

Comparison = dict[str, dict[str, Timing]]


class Population:
    """A store whose agents all begin as copies of one agent. Each call picks one at random."""

    def __init__(self, alias: str, versions: Iterator[bytes], agents: int, saves: int) -> None:
        self._store, self._versions, self._agents = ContinuityStore(alias), versions, agents
        self._chance = random.Random(0)
        self._saves_at_first = 0
        self._saves_since: Counter[str] = Counter()
        self._store.acquire_leases([FIRST], HOLDER, ttl=TTL)
        self._store.upsert_continuity_record(Record(FIRST, FIRST, FIRST, 0, 0), fencing_token=1)
        for _ in range(saves):
            self._save(FIRST)()
        self._saves_at_first = self._saves_since.pop(FIRST)
        _copy_first_agent(alias, agents - 1)

    def save(self) -> Call:
        return self._save(self._anyone())

    def load(self) -> Call:
        agent = self._anyone()
        return lambda: expect(self._store.load_session_snapshot(agent), "Nothing was saved.")

    def acquire(self) -> Call:
        acquire = partial(self._store.acquire_leases, [self._anyone()], HOLDER)
        return lambda: expect(all(acquire().values()), "The lease is taken.")

    def list_records(self) -> Call:
        return partial(_page, self._store.list_records, min(PAGE, self._agents))

    def list_history(self) -> Call:
        entries = self._saves_at_first + self._saves_since[FIRST]
        return partial(_page, partial(self._store.list_history, FIRST), min(PAGE, entries))

    def _save(self, agent: str) -> Call:
        self._saves_since[agent] += 1
        version = self._saves_at_first + self._saves_since[agent]
        at = {"generation": 0, "checkpoint_version": version, "fencing_token": 1}
        return partial(self._store.save_session_snapshot, agent, agent, next(self._versions), **at)

    def _anyone(self) -> str:
        return f"agent:{self._chance.randrange(self._agents)}"


def by_identities(versions: Callable[[], Iterator[bytes]], few: int, rounds: int) -> Comparison:
    sizes = {"few_identities": few, "many_identities": FACTOR * few}
    stores = {f"{n:,}": Population(alias, versions(), n, saves=2) for alias, n in sizes.items()}
    return _compare(stores, Population.list_records, rounds)


def by_history(versions: Callable[[], Iterator[bytes]], short: int, rounds: int) -> Comparison:
    """The timed saves are the last that bring each history to its length."""
    sizes = {"short_history": short, "long_history": FACTOR * short}
    with override_settings(CONTINUITY={"HISTORY_KEEP": None}):
        stores = {
            f"{n:,}": Population(alias, versions(), 1, saves=n - WARM_UP - rounds)
            for alias, n in sizes.items()
        }
        return _compare(stores, Population.list_history, rounds)


def _compare(
    stores: dict[str, Population], page: Callable[[Population], Call], rounds: int
) -> Comparison:
    def timed(prepare: Callable[[Population], Call]) -> dict[str, Timing]:
        return interleaved(rounds, lambda: {size: prepare(each) for size, each in stores.items()})

    # Acquiring comes last, because it makes the token of the saves stale.
    return {
        "save": timed(Population.save),
        "load": timed(Population.load),
        "list page": timed(page),
        "acquire": timed(Population.acquire),
    }


def _page(listing: Callable[[], Iterator[object]], size: int) -> None:
    expect(len(list(islice(listing(), size))) == size, "The page is not full.")


def _copy_first_agent(alias: str, copies: int) -> None:
    changes = dict.fromkeys(("identity", "session_id"), "'agent:' || n")
    for model in apps.get_app_config("continuity").get_models():
        if any(each.name == "identity" for each in model._meta.local_concrete_fields):
            copy_rows(alias, model, copies, changes)
    settle(alias)


def copy_rows(alias: str, model: type[Model], copies: int, changes: Mapping[str, str]) -> None:
    """`changes` has the SQL for the columns that differ in the nth copy of a row."""
    names = [each.name for each in model._meta.local_concrete_fields]
    values = {name: changes.get(name, name) for name in names if name != "id" or name in changes}
    with connections[alias].cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {model._meta.db_table} ({', '.join(values)}) "
            f"SELECT {', '.join(values.values())} "
            f"FROM generate_series(1, %s) AS n, {model._meta.db_table}",
            [copies],
        )


def settle(alias: str) -> None:
    """Otherwise the server would be catching up on the new rows while it is timed."""
    with connections[alias].cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
