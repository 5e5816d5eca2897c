"""Keeps a delayed copy of a save or an adapter's write from undoing a delete.

A write stores its request id in a row that it changes anyway. A delete copies the highest of those
ids to the fence, which then refuses that id and all below it. Both sides of the comparison come
from clients, so a wrong clock cannot let a copy through.
"""

from collections.abc import Iterable

from continuity.db.instants import MILLISECOND
from continuity.db.transactions import Transaction
from continuity.errors import StaleRequest
from continuity.models import Fence
from continuity.models.activity import WRITES_NOTED_EVERY
from continuity.protocol import request_ids
from continuity.store.leases import fences

NOTED_AHEAD_MS = 2 * WRITES_NOTED_EVERY // MILLISECOND


def check(identity: str, request_id: str, last_stale: str | None) -> None:
    if request_id and last_stale and request_id <= last_stale:
        raise StaleRequest(
            f"{identity!r} has had a delete since this request began, or its clock is behind. "
            "It may be a late copy, so it changed nothing.",
            identity=identity,
            last_stale=last_stale,
        )


def note_write(transaction: Transaction, fence: Fence, request_id: str) -> None:
    """As fences.note_write(), for a write that has no snapshot row to store its request id in."""
    if request_id <= fence.last_request:
        fences.note_write(transaction, fence)
        return
    if fence.locked_at:
        # The next writes may skip fences.note_write(), so store an id that is above theirs too.
        request_id = request_ids.new(request_ids.ms_of(request_id) + NOTED_AHEAD_MS)
    row = transaction.compiled(Fence).filter(pk=fence.identity)
    row.update(written_at=fences.NOW, last_request=request_id)


def note_deletion(transaction: Transaction, fence: Fence, saves: Iterable[str | None] = ()) -> None:
    """`saves` has the `last_request` of each snapshot that is deleted."""
    if (highest := max([fence.last_request, *filter(None, saves)])) > fence.deleted_request:
        transaction.rows(Fence).filter(pk=fence.identity).update(deleted_request=highest)
