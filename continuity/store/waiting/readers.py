"""A reader finds the states of one kind of subscription. One query serves all of the readers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import ClassVar, NamedTuple

from continuity.db.transactions import Database, Transaction
from continuity.protocol.access import Level
from continuity.store.context import Context
from continuity.store.waiting.selects import Row, Select, chunked, fetch_together
from continuity.waking.subscriptions import NOTHING, Subscription

READERS: dict[str, "Reader"] = {}
"""By kind. Defining a subclass of Reader adds it."""


class Reading(NamedTuple):
    state: str = NOTHING
    poll_again_ms: int | None = None
    """How soon the state may change by the passing of time, which sends no notification."""
    is_behind: bool = False
    """Whether the reader's catch_up() may change the state."""
    next_key: str | None = None
    """The key that the subscriber will wait for next, if this read has found its state NOTHING."""


class Reader(ABC):
    kind: ClassVar[str]
    level: ClassVar[Level] = Level.READ
    """The access that a subscriber needs to the key's identity."""
    needs_watcher_row: ClassVar[bool] = True
    """Whether writers send a notification only if they find a Watcher row."""

    def __init_subclass__(cls) -> None:
        READERS[cls.kind] = cls()

    @abstractmethod
    def validate(self, key: str) -> None:
        """Raises InvalidRequest if the key is malformed."""

    @abstractmethod
    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        """This reader's part of the query."""

    @abstractmethod
    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> Mapping[str, Reading]:
        """Makes a reading for each key out of the rows of each select."""

    def permitted(self, context: Context, keys: Sequence[str]) -> dict[str, list[str]]:
        """For each key that the caller may subscribe to, the keys to read in its place."""
        return {key: [key] for key in keys if context.access.has(self.level, split(key)[0])}

    def topic(self, key: str) -> str:
        """What a notification of a change to this key says."""
        return split(key)[0]

    def infer(self, key: str, hint: str) -> str | None:
        """The state that a notification's hint suggests. None if only a query can tell."""
        return None

    def catch_up(self, database: Database) -> bool:
        """Runs after a reading that is behind. Returns whether it has changed anything."""
        return False

    def renew(self, database: Database, keys: Sequence[str]) -> None:  # noqa: B027
        """Is given the keys whose state is NEEDS_RENEWAL, if their subscriber is alive."""


def split(key: str) -> tuple[str, str]:
    """The identity that a key starts with, and what follows the slash. No identity has a slash."""
    identity, _, rest = key.partition("/")
    return identity, rest


def keys_by_reader(subscriptions: Iterable[Subscription]) -> dict[Reader, list[str]]:
    keys: defaultdict[str, set[str]] = defaultdict(set)
    for each in subscriptions:
        keys[each.kind].add(each.key)
    return {READERS[kind]: sorted(keys[kind]) for kind in sorted(keys)}


def read(
    transaction: Transaction, subscriptions: Sequence[Subscription]
) -> dict[Subscription, Reading]:
    parts = [
        (reader, some, reader.selects(transaction, some))
        for reader, keys in keys_by_reader(subscriptions).items()
        for some in chunked(keys)
    ]
    results = iter(fetch_together(transaction, [each for *_, selects in parts for each in selects]))
    found: defaultdict[str, dict[str, Reading]] = defaultdict(dict)
    for reader, some, selects in parts:
        found[reader.kind] |= reader.read(transaction, some, list(islice(results, len(selects))))
    return {each: found[each.kind][each.key] for each in subscriptions}


def poll(
    database: Database, read_all: Callable[[Transaction], dict[Subscription, Reading]]
) -> dict[Subscription, Reading]:
    """Runs `read_all`, and runs it again if a reader was behind."""
    readings = database.poll(read_all)
    behind = {READERS[each.kind] for each, reading in readings.items() if reading.is_behind}
    has_changed = [reader for reader in behind if reader.catch_up(database)]
    return database.poll(read_all) if has_changed else readings


def renew(database: Database, subscriptions: Iterable[Subscription]) -> None:
    for reader, keys in keys_by_reader(subscriptions).items():
        reader.renew(database, keys)
