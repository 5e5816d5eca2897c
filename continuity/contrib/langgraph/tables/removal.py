"""Removing checkpoints, but none that a DeltaChannel is still rebuilt from."""

from collections.abc import Collection, Iterable

from continuity.contrib.langgraph.tables import documents, reading, values
from continuity.contrib.langgraph.tables.documents import CheckpointDocument
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, PARTS, WRITES, digest
from continuity.errors import InvalidRequest
from continuity.store.adapters import AdapterTable, IdentityRows, RowKey

NAME_COLUMNS = ("checkpoint_id", "namespace")


def keep_latest(thread: IdentityRows) -> None:
    stored = [documents.checkpoint_in(row) for row in thread.all_of(CHECKPOINTS)]
    latest = {document["namespace"]: document for document in stored}.values()
    kept = {_name(document) for document in latest} | _replayed_by(thread, latest)
    remove(thread, {_name(document) for document in stored} - kept)


def delete_runs(thread: IdentityRows, runs: Collection[str]) -> None:
    stored = [(row.key[-1], documents.checkpoint_in(row)) for row in thread.all_of(CHECKPOINTS)]
    doomed = {_name(document) for run, document in stored if run in runs}
    # A checkpoint that needs one of the doomed ones descends from it through one of these.
    orphans = [
        document
        for run, document in stored
        if run not in runs and (document["parent"], digest(document["namespace"])) in doomed
    ]
    if _replayed_by(thread, orphans):
        raise InvalidRequest(
            f"A later checkpoint of {thread.identity!r} rebuilds a DeltaChannel from those runs, "
            "so none of that thread's were deleted. Delete the later runs too."
        )
    remove(thread, doomed)


def _name(document: CheckpointDocument) -> RowKey:
    return document["id"], digest(document["namespace"])


def _replayed_by(thread: IdentityRows, kept: Iterable[CheckpointDocument]) -> set[RowKey]:
    return {
        _name(ancestor)
        for document in kept
        for ancestor, _ in reading.ancestors_to_replay(thread, document, document["replayed"])
    }


def remove(thread: IdentityRows, doomed: set[RowKey]) -> None:
    for table in (CHECKPOINTS, WRITES):
        ids = _ids_by(thread, table, NAME_COLUMNS)
        thread.delete(table, [pk for pk, name in ids if name in doomed])
    needed = values.parts_needed_by(
        value
        for table in (CHECKPOINTS, WRITES)
        for row in thread.all_of(table)
        for value in documents.values_in(row)
    )
    unused = [pk for pk, key in _ids_by(thread, PARTS, PARTS.key) if key not in needed]
    thread.delete(PARTS, unused)


def _ids_by(
    thread: IdentityRows, table: AdapterTable, columns: tuple[str, ...]
) -> list[tuple[int, RowKey]]:
    return [(pk, tuple(key)) for pk, *key in thread.select(table).values_list("pk", *columns)]
