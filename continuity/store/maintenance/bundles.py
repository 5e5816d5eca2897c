"""All that is kept of one identity, in the same shape whether it is in the store or in a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from continuity.db.transactions import Database, Transaction
from continuity.models import AuditEvent, Fence, Mailbox, SessionSnapshot
from continuity.store import listing
from continuity.store.messages import reply_upkeep, schedule_upkeep, upkeep
from continuity.store.sessions import records
from continuity.store.storage import adapter_tables, history
from continuity.store.storage.versions import Version
from continuity.types import Record


@dataclass(frozen=True)
class Bundle:
    identity: str
    fence: int
    ever_leased: bool
    record: Record | None
    session_ids: Sequence[str]
    """The sessions that have a snapshot, in order."""
    versions: Callable[[str], Iterable[Version]]
    """The versions of one session, newest first."""
    events: Callable[[], Iterable[AuditEvent]]
    """Oldest first."""
    adapter_rows: Callable[[], Iterable[adapter_tables.AdapterRow]] = tuple
    messages: Callable[[], Iterable[upkeep.KeptMessage]] = tuple
    schedules: Callable[[], Iterable[schedule_upkeep.KeptSchedule]] = tuple
    asks: Callable[[], Iterable[reply_upkeep.Ask]] = tuple
    """The replies that it awaits."""

    def has_inbox(self) -> bool:
        """Whether it has messages, or will get some from a schedule or as replies."""
        return any(self.messages()) or any(self.schedules()) or any(self.asks())


def identities(database: Database, prefix: str) -> Iterator[str]:
    """Each identity with a fence or a mailbox, once, even if it gets its fence meanwhile."""
    return _paged(lambda after: database.read(partial(_page, prefix=prefix, after=after)))


def identities_in(transaction: Transaction, prefix: str) -> Iterator[str]:
    return _paged(partial(_page, transaction, prefix))


def _paged(page_after: Callable[[str], list[str]]) -> Iterator[str]:
    after = ""
    while page := page_after(after):
        yield from page
        after = page[-1]


def _page(transaction: Transaction, prefix: str, after: str) -> list[str]:
    found: set[str] = set()
    for table in (transaction.rows(Fence), transaction.rows(Mailbox)):
        rows = table.filter(identity__has_prefix=prefix, identity__gt=after)
        found.update(rows.order_by("pk").values_list("pk", flat=True)[: listing.PAGE_SIZE])
    return sorted(found)[: listing.PAGE_SIZE]


def count(database: Database, prefix: str) -> int:
    def read(transaction: Transaction) -> int:
        fenced = transaction.rows(Fence).filter(identity__has_prefix=prefix).values("identity")
        sent_to = transaction.rows(Mailbox).filter(identity__has_prefix=prefix).values("identity")
        return fenced.union(sent_to).count()

    return database.read(read)


def read(transaction: Transaction, identity: str) -> Bundle:
    """The bundle's versions, events and rows have to be read before the transaction ends."""
    fence = transaction.latest(Fence).filter(pk=identity).first()
    saved = transaction.latest(SessionSnapshot).filter(identity=identity).order_by("pk")
    return Bundle(
        identity,
        fence=fence.fence if fence else 0,
        ever_leased=bool(fence and fence.ever_leased),
        record=records.current(transaction, identity),
        session_ids=list(saved.values_list("pk", flat=True)),
        versions=partial(history.all_of, transaction),
        events=transaction.rows(AuditEvent).filter(identity=identity).order_by("pk").all,
        adapter_rows=partial(adapter_tables.rows_of, transaction, identity),
        messages=partial(upkeep.all_of, transaction, identity),
        schedules=partial(schedule_upkeep.all_of, transaction, identity),
        asks=partial(reply_upkeep.all_of, transaction, identity),
    )
