"""Removes checkpoints, with their writes and with their values that served as bases of deltas."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from continuity.contrib.langgraph.operations import DeleteRuns
from continuity.contrib.langgraph.tables import documents, lineage, rows, values
from continuity.contrib.langgraph.tables.lineage import Outline
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, PARTS, WRITES
from continuity.errors import InvalidRequest
from continuity.store.adapters import AdapterTable, IdentityRows, RowKey

NAME_COLUMNS = ("checkpoint_id", "namespace")


def delete_runs(thread: IdentityRows, asked: DeleteRuns) -> None:
    stored, runs = lineage.outlines(thread), set(map(rows.digest, asked.run_ids))
    kept = [each for each in stored if each.run not in runs and not each.is_trimmed]
    replayed = lineage.replayed_by(kept, stored)
    if any(each.name in replayed for each in stored if each.run in runs):
        raise InvalidRequest(
            f"A later checkpoint of {thread.identity!r} rebuilds a DeltaChannel from those runs, "
            "so none of that thread's were deleted. Delete the later runs too."
        )
    keep_only(thread, kept, stored)


def keep_only(
    thread: IdentityRows,
    kept: Sequence[Outline],
    stored: Sequence[Outline],
    max_rewrites: int | None = None,
) -> bool:
    """An ancestor that a DeltaChannel is rebuilt from stays too, but only for that channel.

    Returns False if it stopped at `max_rewrites`, which also leaves the thread consistent.
    """
    names = {each.name for each in kept}
    replayed = lineage.replayed_by(kept, stored)
    trimmed = {name: channels for name, channels in replayed.items() if name not in names}
    _delete(thread, {each.name for each in stored} - names - trimmed.keys())
    own_blobs = {
        chain[-1]
        for each in stored
        for channel, chain in each.blobs.items()
        if chain and (each.name in names or channel in trimmed.get(each.name, ()))
    }
    rewrites = _rewrite_checkpoints(thread, trimmed, values.Rebaser(thread, own_blobs))
    rewritten = set(islice(rewrites, max_rewrites))
    marked = rewritten | {each.name for each in stored if each.is_trimmed}
    _trim_writes(thread, {name: trimmed[name] for name in marked & trimmed.keys()})
    _delete_unused_parts(thread)
    return len(rewritten) != max_rewrites


def remove(thread: IdentityRows, to_delete: set[RowKey]) -> None:
    """Only for checkpoints that have no remaining descendants."""
    _delete(thread, to_delete)
    _delete_unused_parts(thread)


def ids_by(
    thread: IdentityRows, table: AdapterTable, columns: tuple[str, ...] = NAME_COLUMNS
) -> list[tuple[int, RowKey]]:
    return [(pk, tuple(key)) for pk, *key in thread.select(table).values_list("pk", *columns)]


def _delete(thread: IdentityRows, to_delete: set[RowKey]) -> None:
    if to_delete:
        thread.refuse_late_copies()
    for table in (CHECKPOINTS, WRITES):
        thread.delete(table, [pk for pk, name in ids_by(thread, table) if name in to_delete])


def _trim_writes(thread: IdentityRows, trimmed: Mapping[RowKey, set[str]]) -> None:
    if not trimmed:
        return
    unneeded = {
        row.key
        for row in thread.all_of(WRITES)
        if (channels := trimmed.get(row.key[: len(NAME_COLUMNS)]))
        and documents.write_in(row)["channel"] not in channels
    }
    thread.delete(WRITES, [pk for pk, key in ids_by(thread, WRITES, WRITES.key) if key in unneeded])


def _rewrite_checkpoints(
    thread: IdentityRows, trimmed: Mapping[RowKey, set[str]], rebaser: values.Rebaser
) -> Iterator[RowKey]:
    """Yields the name of each checkpoint that it has rewritten."""
    for row in thread.all_of(CHECKPOINTS):
        before = documents.checkpoint_in(row)
        after, needed = before.copy(), trimmed.get(row.key[: len(NAME_COLUMNS)])
        after["channels"] = {
            name: {**each, "value": rebaser.rebased(each["value"])}
            for name, each in before["channels"].items()
            if needed is None or name in needed
        }
        if needed:
            after["trimmed"] = True
        if after != before:
            rows.replace(thread, CHECKPOINTS, row.key, row.key, documents.encode(after))
            yield row.key[: len(NAME_COLUMNS)]


def _delete_unused_parts(thread: IdentityRows) -> None:
    needed = values.parts_needed_by(
        value
        for table in (CHECKPOINTS, WRITES)
        for row in thread.all_of(table)
        for value in documents.values_in(row)
    )
    thread.delete(PARTS, [pk for pk, key in ids_by(thread, PARTS, PARTS.key) if key not in needed])
