"""Finding checkpoints, newest first, in one thread or in all of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import QuerySet

from continuity.contrib.langgraph import documents
from continuity.contrib.langgraph.documents import CheckpointDocument
from continuity.contrib.langgraph.models import Checkpoint
from continuity.contrib.langgraph.rows import CHECKPOINTS, digest
from continuity.db.transactions import Database, Transaction
from continuity.store.storage import adapter_tables

PAGE_SIZE = 50

Found = tuple[str, CheckpointDocument]
"""With the identity of its thread."""


@dataclass(frozen=True)
class Search:
    prefix: str
    identity: str | None
    namespace: str | None
    checkpoint_id: str | None
    before: str | None
    before_in: str | None
    """The identity whose checkpoint `before` is, if that is known."""

    def page(self, below: int | None, transaction: Transaction) -> tuple[list[Found], int | None]:
        """Also says where the next page begins, if there may be one."""
        rows, end = self._candidates(transaction)
        if below is not None:
            rows = rows.filter(pk__lt=below)
        columns = "pk", "identity", "payload", *CHECKPOINTS.key
        fetched = list(rows.order_by("-pk").values_list(*columns)[:PAGE_SIZE])
        found = []
        for _, identity, payload, *key in fetched:
            row = adapter_tables.stored_row(CHECKPOINTS, identity, tuple(key), payload)
            document = documents.checkpoint_in(row)
            if end is None or not self._ran_under(transaction, identity, document, end):
                found.append((identity, document))
        return found, fetched[-1][0] if len(fetched) == PAGE_SIZE else None

    def _candidates(self, transaction: Transaction) -> tuple[QuerySet[Any], int | None]:
        rows = self._rows_of(transaction, self.identity)
        if self.namespace is not None:
            rows = rows.filter(namespace=digest(self.namespace))
        if self.checkpoint_id:
            rows = rows.filter(checkpoint_id=self.checkpoint_id)
        if not self.before:
            return rows, None
        named = self._rows_of(transaction, self.identity or self.before_in)
        end = named.filter(checkpoint_id=self.before).values_list("pk", flat=True).first()
        if end is None:
            # One that is not stored has no place in the order, so only its id can tell.
            return rows.filter(checkpoint_id__lt=self.before), None
        return rows.filter(pk__lt=end), end

    def _ran_under(
        self, transaction: Transaction, identity: str, document: CheckpointDocument, end: int
    ) -> bool:
        """A subgraph's checkpoint may be stored ahead of the one that started the subgraph."""
        later = self._rows_of(transaction, identity).filter(pk__gte=end)
        return later.filter(checkpoint_id__in=document["enclosing"]).exists()

    def _rows_of(self, transaction: Transaction, identity: str | None) -> QuerySet[Any]:
        rows = transaction.rows(Checkpoint)
        if identity is None:
            return rows.filter(identity__has_prefix=self.prefix)
        return rows.filter(identity=identity)


def matches(alias: str, search: Search) -> Iterator[Found]:
    """Keeps no cursor and no connection, so each step may be taken in another thread."""
    found, below = Database(alias).read(partial(search.page, None))
    yield from found
    while below is not None:
        found, below = Database(alias).read(partial(search.page, below))
        yield from found


def threads_of_runs(transaction: Transaction, prefix: str, runs: list[str]) -> list[str]:
    rows = transaction.rows(Checkpoint).filter(identity__has_prefix=prefix)
    identities = rows.values_list("identity", flat=True).distinct()
    return sorted(
        {each for some in transaction.chunks(runs) for each in identities.filter(run__in=some)}
    )
