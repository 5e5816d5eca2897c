from urllib.parse import quote

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inputs, reading, replies
from continuity.api.base import StoreView
from continuity.api.lists import ListView
from continuity.errors import NotFound
from continuity.protocol import operations, validation
from continuity.protocol.backend import Backend
from continuity.protocol.wire import header_for
from continuity.store import listing
from continuity.types import Position, Snapshot


class SnapshotListView(ListView):
    """List snapshots without their bytes."""

    listing = listing.SNAPSHOTS
    item_serializer = replies.SnapshotInfoSerializer


class SnapshotView(StoreView):
    def get(self, request: Request, session_id: str) -> HttpResponse:
        """Load a snapshot's bytes. Its info is in percent-encoded headers."""
        return download(self.backend, session_id, None)

    def put(self, request: Request, session_id: str) -> Response:
        """Save the body as the session's snapshot, whatever its Content-Type."""
        return self._save(session_id, inputs.SaveQuery, is_change=False)

    def patch(self, request: Request, session_id: str) -> Response:
        """Save the result of applying the body, a change, to the stored snapshot."""
        return self._save(session_id, inputs.SaveChangeQuery, is_change=True)

    def _save(self, session_id: str, query: type[inputs.SaveQuery], is_change: bool) -> Response:
        validation.key(session_id, "session_id")
        asked = self.read_query(query)
        self.refuse_early(asked["identity"])
        limit = self.backend.max_snapshot_bytes
        data = reading.body(self.request, "A snapshot", limit)
        token, revision = asked.pop("fencing_token"), asked.pop("revision", None)
        keep_history = asked.pop("keep_history", True)
        at = Position(session_id=session_id, **asked)
        info = self.backend.run(operations.Save(at, data, token, revision, is_change, keep_history))
        return Response(replies.SnapshotInfoSerializer.of(info))

    def delete(self, request: Request, session_id: str) -> Response:
        """Remove a snapshot if it still has the given revision."""
        asked = self.read_query(inputs.DeleteSnapshotQuery)
        delete = operations.DeleteSnapshot(validation.key(session_id, "session_id"), **asked)
        return Response({"deleted": self.backend.run(delete)})


class CurrentView(StoreView):
    def get(self, request: Request, identity: str) -> HttpResponse:
        """Load the snapshot of the session that an identity is bound to."""
        snapshot = self.backend.run(operations.LoadCurrent(validation.key(identity, "identity")))
        if snapshot is None:
            raise NotFound(f"{identity!r} has no current snapshot.", identity=identity)
        return _as_response(snapshot)


def download(backend: Backend, session_id: str, entry: int | None) -> HttpResponse:
    snapshot = backend.run(operations.Load(validation.key(session_id, "session_id"), entry))
    if snapshot is None:
        missing = "snapshot" if entry is None else f"entry {entry}"
        raise NotFound(f"Session {session_id!r} has no {missing}.", session_id=session_id)
    return _as_response(snapshot)


def _as_response(snapshot: Snapshot) -> HttpResponse:
    info = replies.SnapshotInfoSerializer.of(snapshot)
    headers = {header_for(name): quote(str(value), safe=":") for name, value in info.items()}
    headers |= {"Content-Length": str(snapshot.size), "X-Content-Type-Options": "nosniff"}
    return HttpResponse(snapshot.data, "application/octet-stream", headers=headers)
