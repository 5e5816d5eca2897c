"""An outline of a thread's checkpoints, for deciding which to remove."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from continuity.contrib.langgraph.tables import documents
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS
from continuity.store.adapters import AdapterRow, IdentityRows, RowKey


@dataclass(frozen=True)
class Outline:
    name: RowKey
    """The checkpoint's id, and the digest of its namespace."""
    run: object
    namespace: str
    parent: str | None
    enclosing: list[str]
    replayed: list[str]
    blobs: dict[str, list[str]]
    """For each channel that has a value in this checkpoint, the ids of the value's blobs."""
    is_trimmed: bool

    @property
    def id(self) -> str:
        return str(self.name[0])


def outlines(thread: IdentityRows) -> list[Outline]:
    """Oldest first."""
    return [_outline(row) for row in thread.all_of(CHECKPOINTS)]


def replayed_by(kept: Iterable[Outline], stored: Sequence[Outline]) -> dict[RowKey, set[str]]:
    """The ancestors that DeltaChannels are rebuilt from, each with the channels that need it."""
    by_name = {each.name: each for each in stored}
    needed: dict[RowKey, set[str]] = {}
    for checkpoint in kept:
        wanted, parent = set(checkpoint.replayed), checkpoint.parent
        while ancestor := by_name.get((parent or "", checkpoint.name[1])):
            if not (wanted := wanted - needed.get(ancestor.name, set())):
                break
            needed.setdefault(ancestor.name, set()).update(wanted)
            wanted, parent = wanted - ancestor.blobs.keys(), ancestor.parent
    return needed


def _outline(row: AdapterRow) -> Outline:
    document = documents.checkpoint_in(row)
    return Outline(
        row.key[:-1],
        row.key[-1],
        document["namespace"],
        document["parent"],
        document["enclosing"],
        document["replayed"],
        {
            name: [blob["id"] for blob in each["value"].get("chain", ())]
            for name, each in document["channels"].items()
        },
        "trimmed" in document,
    )
