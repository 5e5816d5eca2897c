"""Finds checkpoints, newest first, in one thread or in all threads."""

from typing import Any

from django.db.models import QuerySet

from continuity.contrib.langgraph.operations import FindRuns, Match, Matches, Search
from continuity.contrib.langgraph.tables import documents, values
from continuity.contrib.langgraph.tables.documents import CheckpointDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, digest
from continuity.store.adapters import IdentityRows, PrefixRows

PAGE_SIZE = 50


def page(threads: PrefixRows, asked: Search) -> Matches:
    rows, end = _candidates(threads, asked)
    if asked.below is not None:
        rows = rows.filter(pk__lt=asked.below)
    columns = "pk", "identity", *CHECKPOINTS.key, "payload"
    fetched = list(rows.order_by("-pk").values_list(*columns)[:PAGE_SIZE])
    found = []
    for _, identity, *stored in fetched:
        (row,) = (thread := threads.of(identity)).as_rows(CHECKPOINTS, [stored])
        document = documents.checkpoint_in(row)
        if "trimmed" not in document and (end is None or not _ran_under(thread, document, end)):
            found.append(_match(thread, document))
    return Matches(found, fetched[-1][0] if len(fetched) == PAGE_SIZE else None)


def threads_of_runs(threads: PrefixRows, asked: FindRuns) -> list[str]:
    runs = list(map(digest, asked.run_ids))
    identities = threads.select(CHECKPOINTS).values_list("identity", flat=True).distinct()
    return sorted(
        {each for some in threads.chunks(runs) for each in identities.filter(run__in=some)}
    )


def _candidates(threads: PrefixRows, asked: Search) -> tuple[QuerySet[Any], int | None]:
    rows = _rows_of(threads, asked.identity)
    if asked.namespace is not None:
        rows = rows.filter(namespace=digest(asked.namespace))
    if asked.checkpoint_id:
        rows = rows.filter(checkpoint_id=asked.checkpoint_id)
    if not asked.before:
        return rows, None
    named = _rows_of(threads, asked.identity or asked.before_in)
    end = named.filter(checkpoint_id=asked.before).values_list("pk", flat=True).first()
    if end is None:
        # `before` is not stored, so it has no place in the order. Compare ids instead.
        return rows.filter(checkpoint_id__lt=asked.before), None
    return rows.filter(pk__lt=end), end


def _ran_under(thread: IdentityRows, document: CheckpointDocument, end: int) -> bool:
    """A subgraph's checkpoint may be stored before the checkpoint that started the subgraph."""
    return thread.select(CHECKPOINTS, pk__gte=end, checkpoint_id__in=document["enclosing"]).exists()


def _rows_of(threads: PrefixRows, identity: str | None) -> QuerySet[Any]:
    return (threads if identity is None else threads.of(identity)).select(CHECKPOINTS)


def _match(thread: IdentityRows, document: CheckpointDocument) -> Match:
    stored = document["metadata"]
    metadata = None if "chain" in stored else values.load(thread, stored)
    name = document["namespace"], document["id"]
    return Match(thread.identity, document.get("thread"), *name, metadata)
