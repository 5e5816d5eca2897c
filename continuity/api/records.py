from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inputs, replies
from continuity.api.base import StoreView
from continuity.api.lists import ListView
from continuity.errors import NotFound
from continuity.protocol import operations, validation
from continuity.store import listing
from continuity.types import FencedRecord, Record


class RecordListView(ListView):
    """List records, each with its identity's fence."""

    listing = listing.RECORDS
    item_serializer = replies.FencedRecordSerializer


class ResolveView(StoreView):
    """Look up the records of many identities."""

    takes_batch = True

    def post(self, request: Request) -> Response:
        asked = operations.Resolve(**self.read_body(inputs.ResolveInput))
        results = {
            identity: {"state": "ready", "record": replies.RecordSerializer.of(record)}
            if record
            else {"state": "uninitialized"}
            for identity, record in self.backend.run(asked).items()
        }
        return Response({"results": results})


class RecordView(StoreView):
    def get(self, request: Request, identity: str) -> Response:
        """Read a record and its identity's fence."""
        only = {"identity": validation.key(identity, "identity")}
        if not (found := self.backend.run(operations.ListPage(FencedRecord, only)).items):
            raise NotFound(f"{identity!r} has no record.", identity=identity)
        return Response(replies.FencedRecordSerializer.of(found[0]))

    def put(self, request: Request, identity: str) -> Response:
        """Bind an identity to a session."""
        self.refuse_early(identity)
        asked = self.read_body(inputs.RecordInput)
        token = asked.pop("fencing_token")
        record = self.backend.run(operations.UpsertRecord(Record(identity, **asked), token))
        return Response(replies.RecordSerializer.of(record))

    def delete(self, request: Request, identity: str) -> Response:
        """Remove a record and all of its identity's snapshots. The fence and the lease stay."""
        self.refuse_early(identity)
        asked = self.read_query(inputs.DeleteRecordQuery)
        self.backend.run(operations.DeleteRecord(identity, **asked))
        return Response(status=204)


class EraseView(StoreView):
    """Remove an identity's state, messages and events, and shut out every holder."""

    def post(self, request: Request) -> Response:
        asked = operations.Erase(**self.read_body(inputs.EraseInput))
        return Response({"erased": self.backend.run(asked)})
