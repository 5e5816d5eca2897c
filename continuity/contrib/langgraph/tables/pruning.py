"""Which checkpoints the saver's prune() and the command continuity_prune keep."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from continuity.contrib.langgraph.operations import SUBGRAPH_CALL
from continuity.contrib.langgraph.tables import (
    lineage,
    reading,
    removal,
    rows,
    runs,
    unfinished,
    values,
)
from continuity.contrib.langgraph.tables.lineage import Outline
from continuity.contrib.langgraph.tables.rows import WRITES
from continuity.store.adapters import IdentityRows, RowKey, Surplus, Transaction

# The ids of the writes that belong to no checkpoint begin with this.
OWN_WRITES = "continuity: "
# The limit for one transaction of the command, during which the holder cannot renew its lease.
MAX_REWRITES = 1000


def keep_latest(thread: IdentityRows) -> None:
    stored = lineage.outlines(thread)
    thread.delete(WRITES, _leftover_writes(thread, stored, runs.latest_turn(thread)))
    removal.keep_only(thread, _within_limits(stored, 0, None), stored)


def surplus(
    transaction: Transaction, identity: str, keep: int, saved_before: datetime | None
) -> Surplus | None:
    """What the command may remove. It has no hold, so a run may be active or awaiting a retry."""

    def remove_some() -> bool:
        thread.delete(WRITES, leftovers)
        return removal.keep_only(thread, kept, stored, MAX_REWRITES)

    if unfinished.is_marked(thread := IdentityRows(transaction, identity)):
        return None
    stored, turn = lineage.outlines(thread), runs.latest_turn(thread)
    names = {each.name for each in _within_limits(stored, keep, saved_before)}
    if turn and turn.may_be_retried:
        names |= _needed_by_retry(stored, turn.began_at)
    kept = [each for each in stored if each.name in names and not each.is_trimmed]
    count = sum(not each.is_trimmed for each in stored) - len(kept)
    leftovers = _leftover_writes(thread, stored, turn)
    if not (count or leftovers or _has_base_of_removed_value(stored)):
        return None
    _check_readable(thread, kept)
    return Surplus(count, remove_some)


def _within_limits(
    stored: Sequence[Outline], keep: int, saved_before: datetime | None
) -> list[Outline]:
    """Each graph's newest checkpoint, `keep` earlier ones, and all made since `saved_before`.

    Each call of a subgraph has its own namespace, which is removed with the calling checkpoint.
    """
    graphs = defaultdict(list)
    for each in stored:
        if not each.is_trimmed:
            graphs[each.namespace].append(each)
    kept: dict[str, list[Outline]] = {}
    kept_ids: set[str] = set()
    stored_ids, positions = {each.id for each in stored}, {e.name: n for n, e in enumerate(stored)}

    def has_caller(checkpoint: Outline) -> bool:
        if not checkpoint.enclosing or not kept_ids.isdisjoint(checkpoint.enclosing):
            return True
        if stored_ids.issuperset(checkpoint.enclosing):
            return False
        # The calling checkpoint may still be stored, unless the root graph has passed it.
        root = kept[""][-1] if "" in kept else None
        return (
            not root or root.id < checkpoint.id or positions[root.name] < positions[checkpoint.name]
        )

    for namespace in sorted(graphs, key=lambda name: (bool(name), name.count("|"))):
        own = graphs[namespace]
        is_current = SUBGRAPH_CALL not in namespace or any(map(has_caller, own))
        oldest = len(own) - keep - 1 if is_current else len(own)
        kept[namespace] = [
            each
            for position, each in enumerate(own)
            if position >= oldest or (saved_before and not rows.made_before(each.id, saved_before))
        ]
        kept_ids.update(each.id for each in kept[namespace])
    return [each for own in kept.values() for each in own]


def _needed_by_retry(stored: Sequence[Outline], began_at: str | None) -> set[RowKey]:
    """All that the turn's runs have stored, and the state that undoing them goes back to."""
    name = began_at, rows.digest("")
    start = next((n + 1 for n, each in enumerate(stored) if each.name == name), 0)
    return {each.name for each in (*_within_limits(stored[:start], 0, None), *stored[start:])}


def _leftover_writes(
    thread: IdentityRows, stored: Sequence[Outline], turn: runs.LatestTurn | None
) -> list[int]:
    """The notes of a turn that has ended, and the writes for a checkpoint that never arrived."""
    if (newest := next((e.id for e in reversed(stored) if not e.namespace), None)) is None:
        return []
    names, writes = {each.name for each in stored}, removal.ids_by(thread, WRITES)
    # Writes may arrive before their checkpoint, so remove only writes that a later run has passed.
    passed = max((pk for pk, name in writes if name in names), default=0)
    abandoned = [
        pk
        for pk, name in writes
        if name not in names and pk < passed and str(name[0]) < newest
        if not str(name[0]).startswith(OWN_WRITES)
    ]
    # While the root graph is still at the same pause, the notes say which answers have been used.
    if turn and not turn.may_be_retried and turn.last_run_began_at != newest:
        return abandoned + runs.note_ids(thread)
    return abandoned


def _has_base_of_removed_value(stored: Sequence[Outline]) -> bool:
    """Releases before 0.3.0 kept a pruned value if another value was a delta against it."""
    chains = [chain for each in stored for chain in each.blobs.values() if chain]
    own = {chain[-1] for chain in chains}
    return not all(map(own.issuperset, chains))


def _check_readable(thread: IdentityRows, kept: Sequence[Outline]) -> None:
    """Raises if the current state is damaged: pruning might remove the last good checkpoints."""
    for each in {each.namespace: each for each in kept}.values():
        if SUBGRAPH_CALL not in each.namespace and (
            document := reading.find(thread, each.namespace, each.id)
        ):
            for channel in document["channels"].values():
                values.load(thread, channel["value"])
