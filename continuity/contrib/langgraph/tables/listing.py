"""Finding checkpoints, newest first, in one thread or in all of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import QuerySet

from continuity.contrib.langgraph.tables import documents
from continuity.contrib.langgraph.tables.documents import CheckpointDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, digest
from continuity.store.adapters import AdapterStore, PrefixRows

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

    def page(self, below: int | None, threads: PrefixRows) -> tuple[list[Found], int | None]:
        """Also says where the next page begins, if there may be one."""
        rows, end = self._candidates(threads)
        if below is not None:
            rows = rows.filter(pk__lt=below)
        columns = "pk", "identity", *CHECKPOINTS.key, "payload"
        fetched = list(rows.order_by("-pk").values_list(*columns)[:PAGE_SIZE])
        found = []
        for _, identity, *stored in fetched:
            (row,) = threads.of(identity).as_rows(CHECKPOINTS, [stored])
            document = documents.checkpoint_in(row)
            if end is None or not self._ran_under(threads, identity, document, end):
                found.append((identity, document))
        return found, fetched[-1][0] if len(fetched) == PAGE_SIZE else None

    def _candidates(self, threads: PrefixRows) -> tuple[QuerySet[Any], int | None]:
        rows = self._rows_of(threads, self.identity)
        if self.namespace is not None:
            rows = rows.filter(namespace=digest(self.namespace))
        if self.checkpoint_id:
            rows = rows.filter(checkpoint_id=self.checkpoint_id)
        if not self.before:
            return rows, None
        named = self._rows_of(threads, self.identity or self.before_in)
        end = named.filter(checkpoint_id=self.before).values_list("pk", flat=True).first()
        if end is None:
            # `before` is not stored, so it has no place in the order. Compare ids instead.
            return rows.filter(checkpoint_id__lt=self.before), None
        return rows.filter(pk__lt=end), end

    def _ran_under(
        self, threads: PrefixRows, identity: str, document: CheckpointDocument, end: int
    ) -> bool:
        """A subgraph's checkpoint may be stored ahead of the one that started the subgraph."""
        later = self._rows_of(threads, identity).filter(pk__gte=end)
        return later.filter(checkpoint_id__in=document["enclosing"]).exists()

    def _rows_of(self, threads: PrefixRows, identity: str | None) -> QuerySet[Any]:
        return (threads if identity is None else threads.of(identity)).select(CHECKPOINTS)


def matches(store: AdapterStore, search: Search) -> Iterator[Found]:
    """Keeps no cursor and no connection, so each step may be taken in another thread."""
    found, below = store.search(search.prefix, partial(search.page, None))
    yield from found
    while below is not None:
        found, below = store.search(search.prefix, partial(search.page, below))
        yield from found


def threads_of_runs(threads: PrefixRows, runs: list[str]) -> list[str]:
    identities = threads.select(CHECKPOINTS).values_list("identity", flat=True).distinct()
    return sorted(
        {each for some in threads.chunks(runs) for each in identities.filter(run__in=some)}
    )
