"""Finds what is wrong with one thread's rows, in the store or in a file."""

from collections.abc import Iterable, Iterator

from continuity.contrib.langgraph import documents, values
from continuity.contrib.langgraph.rows import CHECKPOINTS, PARTS, body_of
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.store.extensions import Key, Row, Table


def problems(rows: Iterable[Row]) -> Iterator[str]:
    seen: set[tuple[Table, Key]] = set()
    needed_by: dict[Key, str] = {}
    for row in rows:
        if (unique := (row.table, _unique_key(row))) in seen:
            yield f"{row} is there twice."
        seen.add(unique)
        try:
            needed_by |= dict.fromkeys(_parts_needed_by(row), str(row))
        except (Corruption, EncryptionKeyMissing) as error:
            yield error.detail
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            yield f"{row} holds no document of this format."
    for key, name in needed_by.items():
        if (PARTS, key) not in seen:
            yield f"{name} needs part {key[1]} of blob {key[0]}, which is missing."


def _unique_key(row: Row) -> Key:
    # A checkpoint's run is no part of what tells it from the others.
    return row.key[:-1] if row.table == CHECKPOINTS else row.key


def _parts_needed_by(row: Row) -> set[Key]:
    if row.table == PARTS:
        body_of(row)
        return set()
    return values.parts_needed_by(documents.values_in(row))
