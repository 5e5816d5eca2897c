from functools import partial
from urllib.parse import quote

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inputs, reading, replies
from continuity.api.access import Access, CallersStore, Level, OwnerCheckedStore
from continuity.api.base import StoreView
from continuity.api.lists import ListView
from continuity.conf import config
from continuity.errors import NotFound
from continuity.protocol import validation
from continuity.protocol.wire import header_for
from continuity.store import listing


class SnapshotListView(ListView):
    """List snapshots without their bytes."""

    listing = listing.SNAPSHOTS
    item_serializer = replies.SnapshotInfoSerializer


class RevisionCheckedStore(CallersStore):
    def __init__(self, access: Access, declared: str | None) -> None:
        super().__init__(access)
        self._declared = declared

    def _check_revision(self, revision: str) -> None:
        if self._declared not in (None, revision):
            raise validation.invalid("revision", "does not match the bytes that arrived")


class SnapshotView(StoreView):
    def get(self, request: Request, session_id: str) -> HttpResponse:
        """Load a snapshot's bytes. Its info is in percent-encoded headers."""
        return download(self.access, session_id, None)

    def put(self, request: Request, session_id: str) -> Response:
        """Save the body as the session's snapshot, whatever its Content-Type."""
        validation.key(session_id, "session_id")
        asked = self.read_query(inputs.SaveQuery)
        self.access.require(Level.WRITE, [asked["identity"]])
        limit = config().max_snapshot_bytes
        data = reading.body(request, partial(validation.snapshot_size, limit=limit))
        store = RevisionCheckedStore(self.access, asked.pop("revision", None))
        info = store.save_session_snapshot(session_id=session_id, data=data, **asked)
        return Response(replies.SnapshotInfoSerializer.of(info))

    def delete(self, request: Request, session_id: str) -> Response:
        """Remove a snapshot if it still has the given revision."""
        asked = self.read_query(inputs.DeleteSnapshotQuery)
        store = OwnerCheckedStore(self.access, Level.WRITE)
        deleted = store.delete_session_snapshot_if_current_revision(session_id, **asked)
        return Response({"deleted": deleted})


def download(access: Access, session_id: str, entry: int | None) -> HttpResponse:
    snapshot = OwnerCheckedStore(access, Level.READ).load_session_snapshot(session_id, entry=entry)
    if snapshot is None:
        missing = "snapshot" if entry is None else f"entry {entry}"
        raise NotFound(f"Session {session_id!r} has no {missing}.", session_id=session_id)
    info = replies.SnapshotInfoSerializer.of(snapshot)
    headers = {header_for(name): quote(str(value), safe=":") for name, value in info.items()}
    headers |= {"Content-Length": str(snapshot.size), "X-Content-Type-Options": "nosniff"}
    return HttpResponse(snapshot.data, "application/octet-stream", headers=headers)
