from django.urls import include, path

from continuity.contrib.chat import chat_urls, saved_history
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.chat.agent import obey

inbox = Inbox(store := ContinuityStore())
inbox.handler("chat:", ttl=5)(obey)
routes = chat_urls(
    inbox,
    identity=lambda request, chat_id: f"chat:{request.user.pk}:{chat_id}",
    history=saved_history(store),
)
urlpatterns = [path("chat/", include(routes))]
