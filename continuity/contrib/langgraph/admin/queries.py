"""What the pages ask of the store. One damaged value does not hide the others."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

from django.db.models import QuerySet

from continuity.conf import config
from continuity.contrib.langgraph.operations import Serialised, ThreadRead
from continuity.contrib.langgraph.tables import copying, documents, reading, unfinished, values
from continuity.contrib.langgraph.tables.documents import CheckpointDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.protocol.operations import Result
from continuity.store.adapters import AdapterRow, Context, IdentityRows, gateway, perform

ROWS = 25
LARGEST_IN_A_LIST = 64 * 1024
UNREADABLE = (Corruption, EncryptionKeyMissing)
PRUNED = "Pruned. It keeps only what later checkpoints need to rebuild a DeltaChannel."

Fetched = Serialised | Exception
"""A value, or why it was not loaded."""


class OverLimit(Exception):
    pass


@dataclass
class StoredCheckpoint:
    id: str
    graph: str
    """The digest of the checkpoint's namespace."""
    namespace: str = ""
    parent: str | None = None
    problem: str = ""
    own: dict[str, Fetched] = field(default_factory=dict)
    """The "metadata", and the "checkpoint" without its values."""
    channels: dict[str, Fetched] = field(default_factory=dict)
    updates: dict[str, list[Fetched]] = field(default_factory=dict)
    """For each DeltaChannel without a value here: its last stored value, and the writes since."""
    writes: list[tuple[documents.WriteDocument, Fetched]] = field(default_factory=list)
    is_partly_copied: bool = False


@dataclass(frozen=True)
class PageOfCheckpoints:
    checkpoints: list[StoredCheckpoint]
    page: int
    pages: int


@dataclass(frozen=True)
class _ThreadQuery(ThreadRead[Result]):
    @abstractmethod
    def read(self, thread: IdentityRows) -> Result: ...


@perform.register(_ThreadQuery)
def _thread_query(asked: _ThreadQuery[Result], context: Context) -> Result:
    return gateway.read(context, asked.identity, asked.read)


@dataclass(frozen=True)
class HasCheckpoints(_ThreadQuery[bool]):
    def read(self, thread: IdentityRows) -> bool:
        return copying.has_checkpoints(thread)


@dataclass(frozen=True)
class ListCheckpoints(_ThreadQuery[PageOfCheckpoints]):
    graph: str | None
    page: int

    def read(self, thread: IdentityRows) -> PageOfCheckpoints:
        only = {"namespace": self.graph} if self.graph else {}
        rows = thread.select(CHECKPOINTS, **only).order_by("-pk")
        pages = max(1, -(-rows.count() // ROWS))
        page = max(1, min(self.page, pages))
        return PageOfCheckpoints(_first_of(thread, rows, (page - 1) * ROWS), page, pages)


@dataclass(frozen=True)
class ReadCheckpoint(_ThreadQuery[StoredCheckpoint | None]):
    graph: str
    checkpoint_id: str | None
    """None means the graph's newest checkpoint."""

    def read(self, thread: IdentityRows) -> StoredCheckpoint | None:
        named = {"checkpoint_id": [self.checkpoint_id]} if self.checkpoint_id else {}
        if not (rows := thread.fetch(CHECKPOINTS, newest=True, namespace=[self.graph], **named)):
            return None
        document = documents.checkpoint_in(rows[0])
        # Twice the largest value, since a channel's value may also be among the pending writes.
        fetch = _Fetcher(thread, 2 * config().max_snapshot_bytes)
        found = _without_values(document, self.graph, fetch)
        found.is_partly_copied = unfinished.is_marked(thread)
        found.channels = {name: fetch(each["value"]) for name, each in document["channels"].items()}
        found.updates = {name: [] for name in document["replayed"]}
        for name, value, _ in reading.to_replay(thread, document, document["replayed"]):
            found.updates[name].append(fetch(value))
        writes = reading.writes_of(thread, document["namespace"], [document["id"]])
        found.writes = [(write, fetch(write["value"])) for write in writes[document["id"]]]
        return found


@dataclass(frozen=True)
class ListNeighbours(_ThreadQuery[tuple[list[StoredCheckpoint], list[StoredCheckpoint]]]):
    """The checkpoints of its graph that were stored before and after one, the nearest first."""

    graph: str
    checkpoint_id: str

    def read(self, thread: IdentityRows) -> tuple[list[StoredCheckpoint], list[StoredCheckpoint]]:
        rows = thread.select(CHECKPOINTS, namespace=self.graph)
        own = (
            rows.filter(checkpoint_id=self.checkpoint_id).values_list("pk", flat=True).first() or 0
        )
        before, after = (
            rows.filter(pk__lt=own).order_by("-pk"),
            rows.filter(pk__gt=own).order_by("pk"),
        )
        return _first_of(thread, before, 0), _first_of(thread, after, 0)


@dataclass
class _Fetcher:
    thread: IdentityRows
    bytes_left: int

    def __call__(self, value: values.Value) -> Fetched:
        size = value["chain"][-1]["size"] if "chain" in value else 0
        if size > self.bytes_left:
            return OverLimit()
        self.bytes_left -= size
        try:
            return values.load(self.thread, value)
        except UNREADABLE as error:
            return error


def _first_of(thread: IdentityRows, rows: QuerySet[Any], skipped: int) -> list[StoredCheckpoint]:
    ids = list(rows.values_list("pk", flat=True)[skipped : skipped + ROWS])
    selected = rows.filter(pk__in=ids).values_list(*CHECKPOINTS.key, "payload")
    return [_listed(thread, row) for row in thread.as_rows(CHECKPOINTS, selected)]


def _listed(thread: IdentityRows, row: AdapterRow) -> StoredCheckpoint:
    checkpoint_id, graph, _ = map(str, row.key)
    try:
        return _without_values(
            documents.checkpoint_in(row), graph, _Fetcher(thread, LARGEST_IN_A_LIST)
        )
    except UNREADABLE as error:
        return StoredCheckpoint(checkpoint_id, graph, problem=error.detail)


def _without_values(document: CheckpointDocument, graph: str, fetch: _Fetcher) -> StoredCheckpoint:
    own = {"metadata": fetch(document["metadata"]), "checkpoint": fetch(document["checkpoint"])}
    problem = PRUNED if "trimmed" in document else ""
    return StoredCheckpoint(
        document["id"], graph, document["namespace"], document["parent"], problem, own
    )
