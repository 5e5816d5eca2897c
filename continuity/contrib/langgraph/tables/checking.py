"""Finds what is wrong with one thread's rows, in the store or in a file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from continuity.contrib.langgraph.tables import documents, values
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, PARTS, body_of
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.store.adapters import AdapterRow, AdapterTable, RowKey, codec

MALFORMED = AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError


def problems(rows: Callable[[], Iterable[AdapterRow]]) -> Iterator[str]:
    # Parts are counted, not listed, because a tiny forged row could name billions of parts.
    stored = _parts_before_a_gap(rows())
    seen: set[tuple[AdapterTable, RowKey]] = set()
    for row in rows():
        # The last column of a checkpoint's key is its run, which the unique constraint leaves out.
        unique = row.table, row.key[:-1] if row.table == CHECKPOINTS else row.key
        if unique in seen:
            yield f"{row} is there twice."
        seen.add(unique)
        try:
            for blob in _blobs_needed_by(row):
                if (count := stored[blob["id"]]) < len(codec.offsets(blob["size"])):
                    yield f"{row} needs part {count} of blob {blob['id']!s:.64}, which is missing."
                    break
        except (Corruption, EncryptionKeyMissing) as error:
            yield error.detail
        except MALFORMED:
            yield f"{row} holds no document of this format."


def _parts_before_a_gap(rows: Iterable[AdapterRow]) -> Counter[object]:
    """For each blob, how many consecutive parts there are from number 0."""
    counts: Counter[object] = Counter()
    for blob_id, number in sorted(row.key for row in rows if row.table == PARTS):
        counts[blob_id] += number == counts[blob_id]
    return counts


def _blobs_needed_by(row: AdapterRow) -> list[values.Blob]:
    if row.table == PARTS:
        body_of(row)
        return []
    return [blob for value in documents.values_in(row) for blob in value.get("chain", ())]
