from django.http import HttpResponse
from rest_framework.pagination import Cursor
from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import reading, replies
from continuity.api.access import Level, OwnerCheckedStore
from continuity.api.base import StoreView
from continuity.api.lists import NumberPagination
from continuity.api.snapshots import download
from continuity.protocol import validation


class HistoryView(StoreView):
    """List a session's versions, newest first, starting with the current one."""

    def get(self, request: Request, session_id: str) -> Response:
        validation.key(session_id, "session_id")
        reading.query(request)
        paginator = NumberPagination("-entry")
        size = paginator.get_page_size(request) or paginator.page_size
        cursor = paginator.decode_cursor(request)
        below = int(cursor.position or 0) if cursor else None
        store = OwnerCheckedStore(self.access, Level.READ)
        entries = store._history_page(session_id, below, size + 1)
        link = None
        if len(entries) > size:
            paginator.base_url = request.build_absolute_uri()
            link = paginator.encode_cursor(Cursor(0, False, entries[size - 1].entry))
        results = replies.HistoryEntrySerializer(entries[:size], many=True).data
        return Response({"results": results, "next": link})


class EntryView(StoreView):
    """Load a version's bytes. To restore it, save them as the next version."""

    def get(self, request: Request, session_id: str, entry: str) -> HttpResponse:
        number = validation.number(validation.integer_or_text(entry), "entry")
        return download(self.access, session_id, number)
