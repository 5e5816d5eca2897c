from continuity.api import replies
from continuity.api.lists import ListView, NumberPagination
from continuity.store import listing


class EventListView(ListView):
    """List what happened to identities, newest first."""

    listing = listing.EVENTS
    item_serializer = replies.EventSerializer
    pagination = NumberPagination
