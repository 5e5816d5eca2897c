"""What can be listed, and how it is filtered. The store and the API page through the same rows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic

from django.db.models import OuterRef, QuerySet, Subquery

from continuity import validation
from continuity.models import ContinuityRecord, Fence, Lease, SessionSnapshot
from continuity.store.transactions import Database
from continuity.store.values import V, as_values
from continuity.types import FencedRecord, LeaseInfo, SnapshotInfo

PAGE_SIZE = 1000


@dataclass(frozen=True)
class Criterion:
    column: str
    lookup: str
    validate: Callable[[object, str], object]


PREFIX = Criterion("identity", "has_prefix", validation.prefix)
SESSION = Criterion("session_id", "exact", validation.key)


@dataclass(frozen=True, eq=False)
class Listing(Generic[V]):
    kind: type[V]
    rows: Callable[[], QuerySet[Any]]
    key: str
    criteria: Mapping[str, Criterion]

    def iterate(self, alias: str, **wanted: object) -> Iterator[V]:
        """Checks the filters at once, and reads a page whenever the caller reaches it."""
        rows = self.rows().using(alias).order_by(self.key)
        for name, value in wanted.items():
            if value is not None:
                criterion = self.criteria[name]
                lookup = f"{criterion.column}__{criterion.lookup}"
                rows = rows.filter(**{lookup: criterion.validate(value, name)})
        return self._pages(alias, rows)

    def _pages(self, alias: str, rows: QuerySet[Any]) -> Iterator[V]:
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


RECORDS = Listing(
    FencedRecord, _records_with_fence, "identity", {"prefix": PREFIX, "session_id": SESSION}
)
LEASES = Listing(
    LeaseInfo,
    Lease.objects.all,
    "identity",
    {
        "prefix": PREFIX,
        "holder": Criterion("holder", "exact", validation.holder),
        "live": Criterion("live", "exact", validation.boolean),
    },
)
SNAPSHOTS = Listing(
    SnapshotInfo,
    SessionSnapshot.objects.all,
    "session_id",
    {"identity": Criterion("identity", "exact", validation.key), "session_id": SESSION},
)
