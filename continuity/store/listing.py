"""What can be listed, and how it is filtered. The store and the API page through the same rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic

from django.db.models import OuterRef, QuerySet, Subquery

from continuity.models import ContinuityRecord, Fence, Lease, SessionSnapshot
from continuity.store.transactions import Database
from continuity.store.values import V, as_values
from continuity.types import FencedRecord, LeaseInfo, SnapshotInfo

PAGE_SIZE = 1000


def column_and_lookup(filter_name: str) -> tuple[str, str]:
    return ("identity", "has_prefix") if filter_name == "prefix" else (filter_name, "exact")


@dataclass(frozen=True, eq=False)
class Listing(Generic[V]):
    kind: type[V]
    rows: Callable[[], QuerySet[Any]]
    key: str
    filters: tuple[str, ...]

    def iterate(self, alias: str, wanted: Mapping[str, object]) -> Iterator[V]:
        lookups = {"__".join(column_and_lookup(name)): value for name, value in wanted.items()}
        rows = self.rows().using(alias).filter(**lookups).order_by(self.key)
        # By key and with no open cursor, so that the caller may write between items.
        page = self._read(alias, rows)
        yield from page
        while len(page) == PAGE_SIZE:
            after = {f"{self.key}__gt": getattr(page[-1], self.key)}
            page = self._read(alias, rows.filter(**after))
            yield from page

    def _read(self, alias: str, rows: QuerySet[Any]) -> list[V]:
        return Database(alias).read(lambda _: list(as_values(self.kind, rows[:PAGE_SIZE])))


def _records_with_fence() -> QuerySet[Any]:
    fence = Fence.objects.filter(pk=OuterRef("identity")).values("fence")
    return ContinuityRecord.objects.annotate(fence=Subquery(fence))


RECORDS = Listing(FencedRecord, _records_with_fence, "identity", ("prefix", "session_id"))
LEASES = Listing(LeaseInfo, Lease.objects.all, "identity", ("prefix", "holder", "live"))
SNAPSHOTS = Listing(
    SnapshotInfo, SessionSnapshot.objects.all, "session_id", ("identity", "session_id")
)
BY_KIND: dict[type, Listing[Any]] = {each.kind: each for each in (RECORDS, LEASES, SNAPSHOTS)}
