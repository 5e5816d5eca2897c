from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inputs, replies
from continuity.api.access import Level
from continuity.api.base import StoreView
from continuity.api.lists import ListView
from continuity.api.parsers import BatchJSONParser
from continuity.api.querying import within_call_timeout
from continuity.db.values import first_value
from continuity.errors import NotFound
from continuity.protocol import validation
from continuity.store import listing
from continuity.types import FencedRecord, Record


class RecordListView(ListView):
    """List records, each with its identity's fence."""

    listing = listing.RECORDS
    item_serializer = replies.FencedRecordSerializer


class ResolveView(StoreView):
    """Look up the records of many identities."""

    parser_classes = [BatchJSONParser]

    def post(self, request: Request) -> Response:
        asked = self.read_body(inputs.ResolveInput)
        self.access.require(Level.READ, asked["identities"])
        results = {
            identity: {"state": "ready", "record": replies.RecordSerializer.of(record)}
            if record
            else {"state": "uninitialized"}
            for identity, record in self.store.resolve_many(**asked).items()
        }
        return Response({"results": results})


class RecordView(StoreView):
    def get(self, request: Request, identity: str) -> Response:
        """Read a record and its identity's fence."""
        self._require(Level.READ, identity)
        rows = listing.RECORDS.rows().filter(pk=identity)
        record = within_call_timeout(rows.db, lambda: first_value(FencedRecord, rows))
        if record is None:
            raise NotFound(f"{identity!r} has no record.", identity=identity)
        return Response(replies.FencedRecordSerializer.of(record))

    def put(self, request: Request, identity: str) -> Response:
        """Bind an identity to a session."""
        self._require(Level.WRITE, identity)
        asked = self.read_body(inputs.RecordInput)
        token = asked.pop("fencing_token")
        record = self.store.upsert_continuity_record(Record(identity, **asked), fencing_token=token)
        return Response(replies.RecordSerializer.of(record))

    def delete(self, request: Request, identity: str) -> Response:
        """Remove a record and all of its identity's snapshots. The fence and the lease stay."""
        self._require(Level.WRITE, identity)
        self.store.delete_continuity_record(identity, **self.read_query(inputs.DeleteRecordQuery))
        return Response(status=204)

    def _require(self, level: Level, identity: str) -> None:
        self.access.require(level, [validation.key(identity, "identity")])
