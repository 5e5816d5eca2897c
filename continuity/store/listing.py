"""What can be listed, and how it is filtered. The store and the API page through the same rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from django.db.models import OuterRef, QuerySet, Subquery

from continuity.db.transactions import Database
from continuity.db.values import V, field_names
from continuity.models import AuditEvent, ContinuityRecord, Fence, Lease, SessionSnapshot
from continuity.types import Event, FencedRecord, LeaseInfo, SnapshotInfo

PAGE_SIZE = 1000


def column_and_lookup(filter_name: str) -> tuple[str, str]:
    return ("identity", "has_prefix") if filter_name == "prefix" else (filter_name, "exact")


@dataclass(frozen=True, eq=False)
class Listing(Generic[V]):
    kind: type[V]
    rows: Callable[[], QuerySet[Any]]
    ordering: str
    filters: tuple[str, ...]

    def iterate(self, alias: str, wanted: Mapping[str, object]) -> Iterator[V]:
        lookups = {"__".join(column_and_lookup(name)): value for name, value in wanted.items()}
        rows = self.rows().filter(**lookups)
        for row in _pages(partial(Database, alias), rows, self.ordering, field_names(self.kind)):
            yield self.kind(*row[1:])


def in_pages(
    database: Database, rows: QuerySet[Any], ordering: str, *columns: str
) -> Iterator[tuple[Any, ...]]:
    """Each row's key and columns. It keeps no cursor open, so the caller may write meanwhile."""
    return _pages(lambda: database, rows, ordering, columns)


def _pages(
    database: Callable[[], Database], rows: QuerySet[Any], ordering: str, columns: Sequence[str]
) -> Iterator[tuple[Any, ...]]:
    """Asks for the database anew for each page, which may be read in another thread."""
    key = ordering.removeprefix("-")
    after = f"{key}__gt" if key == ordering else f"{key}__lt"
    # Not values_list(): if the key is among the columns, Django 5.2.0 would give it only once.
    ordered = (
        rows.using(database().alias).order_by(ordering).values(*dict.fromkeys([key, *columns]))
    )

    def read(rest: QuerySet[Any, Any]) -> list[tuple[Any, ...]]:
        found = database().read(lambda _: list(rest[:PAGE_SIZE]))
        return [tuple(row[name] for name in (key, *columns)) for row in found]

    page = read(ordered)
    yield from page
    while len(page) == PAGE_SIZE:
        page = read(ordered.filter(**{after: page[-1][0]}))
        yield from page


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
