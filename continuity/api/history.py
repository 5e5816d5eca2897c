from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import reading, replies
from continuity.api.base import StoreView
from continuity.api.lists import NumberPagination
from continuity.api.snapshots import download
from continuity.protocol import validation
from continuity.protocol.operations import HistoryPage


class HistoryView(StoreView):
    """List a session's versions, newest first, starting with the current one."""

    def get(self, request: Request, session_id: str) -> Response:
        validation.key(session_id, "session_id")
        reading.query(request)
        return NumberPagination().respond(
            request,
            lambda after, size: self.backend.run(HistoryPage(session_id, after, size)),
            replies.HistoryEntrySerializer,
        )


class EntryView(StoreView):
    """Load a version's bytes. To restore it, save them as the next version."""

    def get(self, request: Request, session_id: str, entry: str) -> HttpResponse:
        number = validation.number(validation.integer_or_text(entry), "entry")
        return download(self.backend, session_id, number)
