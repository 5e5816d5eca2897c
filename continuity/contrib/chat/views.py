"""The chat routes: who may use them, and what each answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.urls import URLPattern, path
from rest_framework.request import Request

from continuity.api import event_stream
from continuity.api.base import StoreView
from continuity.api.event_reader import EventReader
from continuity.api.event_view import EventStreamView
from continuity.api.failures import error_response
from continuity.api.reauthentication import Reauthentication
from continuity.contrib.chat import ag_ui, ai_sdk, ids
from continuity.contrib.chat.chats import Chat, Conversation
from continuity.contrib.chat.requests import BodyParser, Posted
from continuity.contrib.chat.transcript import History
from continuity.contrib.chat.translator import Json, Translator
from continuity.contrib.turns import backend_of_inbox
from continuity.errors import Forbidden, InboxFull, NotAuthenticated
from continuity.inbox import Inbox
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.protocol.following import Batch
from continuity.types import Message
from continuity.waking.subscriptions import Subscription
from continuity.waking.waker import Pause


@dataclass(frozen=True)
class Options:
    inbox: Inbox
    identity: Callable[[Request, str], str]
    history: History | None
    allow_anonymous: bool
    on_send: Callable[[str], object] | None


def chat_urls(
    inbox: Inbox,
    *,
    identity: Callable[[Request, str], str],
    history: History | None = None,
    allow_anonymous: bool = False,
    on_send: Callable[[str], object] | None = None,
) -> list[URLPattern]:
    """`identity(request, chat_id)` names the agent that the caller may talk to, or raises."""
    if not isinstance(inbox, Inbox):
        raise validation.invalid("inbox", f"must be an Inbox, not {type(inbox).__name__}")
    for name, given in {"identity": identity, "history": history, "on_send": on_send}.items():
        if not callable(given) and (given is not None or name == "identity"):
            raise validation.invalid(name, "must be a function")
    routes: dict[str, tuple[type[ChatView], dict[str, Any]]] = {
        "ai-sdk": (AiSdkView, {}),
        "ai-sdk/<chat_id>": (HistoryView, {"shape": ai_sdk.messages_of}),
        "ai-sdk/<chat_id>/stream": (ResumeView, {}),
        "ai-sdk/<chat_id>/stop": (StopView, {}),
        "ag-ui": (AgUiView, {}),
        "ag-ui/<chat_id>": (HistoryView, {"shape": ag_ui.messages_of}),
        "ag-ui/<chat_id>/stop": (StopView, {}),
    }
    chats = Options(inbox, identity, history, allow_anonymous, on_send)
    return [path(route, view.as_view(chats=chats, **own)) for route, (view, own) in routes.items()]


class ChatView(StoreView):
    """Uses the project's authentication and throttles, but no grant."""

    parser_classes = [BodyParser]
    schema = None
    chats: Options = None  # type: ignore[assignment]

    def check_permissions(self, request: Request) -> None:
        user = request.user
        is_known = getattr(user, "is_authenticated", False) and getattr(user, "is_active", True)
        if not (is_known or self.chats.allow_anonymous):
            raise NotAuthenticated("Log in to use this chat.")

    def open_chat(self, chat_id: str) -> Chat:
        identity = self.chats.identity(self.request, ids.checked_chat_id(chat_id))
        checked = validation.key(identity, "identity")
        return Chat(self.chats.inbox, checked, self.chats.history, self.chats.on_send)

    def handle_exception(self, exc: Exception) -> Any:
        """The caller is an end user, who learns nothing of identities or of the database."""
        if (response := error_response(exc, authenticated=False)) is None:
            raise exc
        code, detail = response.data["code"], response.data["detail"]
        if isinstance(exc, InboxFull):
            detail = "Too many messages are waiting for a reply."
        elif response.status_code >= 500:
            detail = "The chat is not available. The server's log has the cause."
        response.data = {"code": code, "detail": detail}
        if response.status_code == NotAuthenticated.status:
            # As in DRF. A later class's challenge would open the browser's password dialog.
            if challenge := self.get_authenticate_header(self.request):
                response["WWW-Authenticate"] = challenge
            else:
                response.status_code = Forbidden.status
        return response


class HistoryView(ChatView):
    shape: Callable[[Conversation], list[Json]] = None  # type: ignore[assignment]

    def get(self, request: Request, chat_id: str) -> HttpResponseBase:
        return JsonResponse(self.shape(self.open_chat(chat_id).conversation()), safe=False)


class StopView(ChatView):
    def post(self, request: Request, chat_id: str) -> HttpResponseBase:
        return JsonResponse({"stopped": self.open_chat(chat_id).stop()})


class StreamingView(ChatView, EventStreamView):
    def body(self) -> bytes:
        return data if isinstance(data := self.request.data, bytes) else b""

    def send(self, chat: Chat, posted: Posted) -> list[Message]:
        if posted.retry_of is not None:
            return [chat.retry(posted.retry_of)]
        sent = [chat.answer(posted.answers)] if posted.answers else []
        return [*sent, chat.ask(asked.id, asked.text)] if (asked := posted.question) else sent

    def stream(
        self, chat_id: str, chat: Chat, messages: Sequence[Message], translator: Translator
    ) -> HttpResponseBase:
        backend, request = backend_of_inbox(chat.inbox).pinned(), self.request
        reauthentication = Reauthentication(request)

        def check(again: Request) -> None:
            self.check_permissions(again)
            if str(self.chats.identity(again, chat_id)) != chat.identity:
                raise Forbidden("This chat is no longer yours.")

        def reauthorise() -> Backend:
            reauthentication.run(check)
            return backend

        reader = _Replies(backend, messages, reauthorise, is_post=request.method == "POST")
        return event_stream.respond(request._request, reader, translator)


class AiSdkView(StreamingView):
    def post(self, request: Request) -> HttpResponseBase:
        posted, known = ai_sdk.read(self.body())
        sent = self.send(chat := self.open_chat(posted.chat_id), posted)
        self.headers |= ai_sdk.HEADERS
        return self.stream(posted.chat_id, chat, sent, ai_sdk.AiSdk(sent, known))


class ResumeView(StreamingView):
    def get(self, request: Request, chat_id: str) -> HttpResponseBase:
        if not (current := (chat := self.open_chat(chat_id)).current()):
            return HttpResponse(status=204)
        self.headers |= ai_sdk.HEADERS
        return self.stream(chat_id, chat, current, ai_sdk.AiSdk(current))


class AgUiView(StreamingView):
    def post(self, request: Request) -> HttpResponseBase:
        posted, run = ag_ui.read(body := self.body())
        chat = self.open_chat(posted.chat_id)
        # The protocol has no route for resuming, so a run that brings nothing new does that.
        messages = self.send(chat, posted) or chat.current()
        translator = ag_ui.AgUi(messages, run, body)
        if not messages:
            return HttpResponse(translator.nothing(), event_stream.MEDIA_TYPE)
        return self.stream(posted.chat_id, chat, messages, translator)


class _Replies(EventReader):
    """Reads the messages' streams, one after the other."""

    def __init__(
        self,
        backend: Backend,
        messages: Sequence[Message],
        reauthorise: Callable[[], Backend],
        *,
        is_post: bool,
    ) -> None:
        first, *self._later = messages
        super().__init__(backend, first.identity, first.message_id, None, reauthorise)
        self._is_post = is_post

    def open(self) -> None:
        super().open()
        if self._is_post and self.pause is None:
            # A message that was just sent has no chunks yet, so read once more. Django's test
            # client cannot wait, but may call drain() before it reads the response's body.
            self.pause = Pause(0)

    def read(self) -> tuple[list[Batch], Subscription | None]:
        if self.cursor.is_end and self._later:
            self.follow(self._later.pop(0).message_id)
        batches, subscription = super().read()
        self.has_more |= subscription is None and bool(self._later)
        return batches, subscription
