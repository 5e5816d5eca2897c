"""What can be listed, and how it is filtered and paged."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from django.db.models import OuterRef, QuerySet, Subquery

from continuity.db.transactions import Database
from continuity.db.values import V, field_names
from continuity.models import AuditEvent, ContinuityRecord, Fence, Lease, SessionSnapshot
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import ListPage, Page
from continuity.types import Event, FencedRecord, LeaseInfo, SnapshotInfo

PAGE_SIZE = 1000


@dataclass(frozen=True, eq=False)
class Listing(Generic[V]):
    kind: type[V]
    rows: Callable[[], QuerySet[Any]]
    ordering: str
    filters: tuple[str, ...]

    def page(self, database: Database, asked: ListPage[V], access: Access) -> Page[V]:
        rows = filtered(self.rows(), asked.filters, access)
        size, columns = asked.size or PAGE_SIZE, field_names(self.kind)
        found = _read_page(database, rows, self.ordering, columns, asked.after, size + 1)
        items = [self.kind(*row[1:]) for row in found[:size]]
        return Page(items, found[size - 1][0] if len(found) > size else None)


def filtered(rows: QuerySet[Any], filters: Mapping[str, object], access: Access) -> QuerySet[Any]:
    """The rows that match a list call's filters, and that its caller may read."""
    rows = rows.filter(**{_lookup(name): each for name, each in filters.items()})
    readable = access.prefixes(Level.READ)
    return rows if "" in readable else rows.filter(identity__has_prefix=readable)


def in_pages(
    database: Database, rows: QuerySet[Any], ordering: str, *columns: str
) -> Iterator[tuple[Any, ...]]:
    """Each row's key and columns. No cursor stays open, so the caller may write meanwhile."""
    page = _read_page(database, rows, ordering, columns, None, PAGE_SIZE)
    yield from page
    while len(page) == PAGE_SIZE:
        page = _read_page(database, rows, ordering, columns, page[-1][0], PAGE_SIZE)
        yield from page


def _read_page(
    database: Database,
    rows: QuerySet[Any],
    ordering: str,
    columns: Sequence[str],
    after: object,
    size: int,
) -> list[tuple[Any, ...]]:
    key = ordering.removeprefix("-")
    if after is not None:
        rows = rows.filter(**{f"{key}__gt" if key == ordering else f"{key}__lt": after})
    # Not values_list(): if the key is among the columns, Django 5.2.0 would give it only once.
    ordered = rows.using(database.alias).order_by(ordering).values(*dict.fromkeys([key, *columns]))
    found = database.read(lambda _: list(ordered[:size]))
    return [tuple(row[name] for name in (key, *columns)) for row in found]


def _lookup(filter_name: str) -> str:
    return "identity__has_prefix" if filter_name == "prefix" else filter_name


def _records_with_fence() -> QuerySet[Any]:
    fence = Fence.objects.filter(pk=OuterRef("identity")).values("fence")
    return ContinuityRecord.objects.annotate(fence=Subquery(fence))


RECORDS = Listing(FencedRecord, _records_with_fence, "identity", ("prefix", "session_id"))
LEASES = Listing(LeaseInfo, Lease.objects.all, "identity", ("prefix", "holder", "live"))
SNAPSHOTS = Listing(
    SnapshotInfo, SessionSnapshot.objects.all, "session_id", ("identity", "session_id")
)
EVENTS = Listing(Event, AuditEvent.objects.all, "-id", ("identity", "kind"))
BY_KIND: dict[type, Listing[Any]] = {
    each.kind: each for each in (RECORDS, LEASES, SNAPSHOTS, EVENTS)
}
