"""A chat whose replies stream as they are written, with a Stop button and an agent for each user.

docs/streaming-chat.md puts this file and event_stream.html into a new project.
"""

import asyncio
import json
import random
from collections.abc import AsyncIterator
from pathlib import Path
from uuid import UUID, uuid4

from django.contrib.auth.decorators import login_required
from django.core.handlers.asgi import ASGIRequest
from django.db import connections, transaction
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.template import RequestContext, Template
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from continuity.errors import ContinuityError, InboxFull, InvalidRequest, MessageConflict, TooLarge
from continuity.inbox import Inbox, Turn
from continuity.store import ContinuityStore
from continuity.types import Chunk, Message

# Less than a proxy's usual idle timeout. The browser then reconnects, and its login is checked.
STREAM_SECONDS = 25

store = ContinuityStore()
inbox = Inbox(store)


async def model(history: list[dict[str, str]], question: str) -> AsyncIterator[str]:
    """Stands in for a language model. It is slow, and words its answer anew each time."""
    remarks = ["Let me think.", "That is a good question.", "It depends.", "There is more to say."]
    random.shuffle(remarks)
    for word in f"Question {len(history) + 1} was: {question} {' '.join(remarks * 2)}".split():
        await asyncio.sleep(0.15)
        yield f"{word} "


@inbox.handler("chat:", ttl=5)
async def answer(turn: Turn) -> None:
    history = json.loads(await turn.aload() or "[]")
    question, reply = (turn.message.data or b"").decode(), ""
    async with turn.until_interrupted():
        async for text in model(history, question):
            turn.emit(text)
            reply += text
    # After a Stop this saves the reply as far as it got.
    exchange = {"id": turn.message.message_id, "question": question, "reply": reply}
    turn.save(json.dumps([*history, exchange]).encode())


def agent_of(request: HttpRequest) -> str:
    """The store checks no access, so the identity comes from the login and never from the URL."""
    return f"chat:{request.user.pk}"


@never_cache
@login_required
def page(request: HttpRequest) -> HttpResponse:
    # In this order, a turn that commits in between is in both lists rather than in neither.
    pending = unanswered(agent_of(request))
    state = store.load_current(agent_of(request))
    history = json.loads(state.data) if state else []
    answered = {each["id"] for each in history}
    pending = [each for each in pending if each.message_id not in answered]
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    values = {"history": history, "pending": pending, "new_id": uuid4()}
    return HttpResponse(template.render(RequestContext(request, values)))


@require_POST
@login_required
def send(request: HttpRequest, message_id: UUID) -> HttpResponse:
    try:
        # The id comes with the form, so a second click sends nothing twice.
        inbox.send(agent_of(request), request.POST.get("text", ""), message_id=message_id)
    except (InboxFull, MessageConflict, TooLarge) as error:
        return refusal(error)
    return redirect("../../")


@require_POST
@login_required
def stop(request: HttpRequest, message_id: UUID) -> HttpResponse:
    # cancel() takes a message that still waits, and interrupt() one that has begun.
    if not inbox.cancel(agent_of(request), message_id):
        inbox.interrupt(agent_of(request), message_id)
    # On a 204 the browser stays on its page, where the stream tells the outcome.
    return HttpResponse(status=204)


@transaction.non_atomic_requests
@login_required
def stream(request: HttpRequest, message_id: UUID) -> HttpResponseBase:
    response = event_stream(request, agent_of(request), str(message_id))
    # Otherwise each open stream would keep the connection on which its user was looked up.
    connections.close_all()
    return response


def event_stream(request: HttpRequest, identity: str, message_id: str) -> HttpResponseBase:
    """The message's chunks as server-sent events, from where the browser left off."""
    asked = identity, message_id, request.headers.get("Last-Event-ID"), STREAM_SECONDS
    try:
        if inbox.get(identity, message_id) is None:
            raise Http404("There is no such message.")
        # Given the other kind of iterator, Django would collect all of it before it sent any.
        events = (
            (as_event(chunk) async for chunk in inbox.aio.stream(*asked))
            if isinstance(request, ASGIRequest)
            else (as_event(chunk) for chunk in inbox.stream(*asked))
        )
    except InvalidRequest as error:
        return refusal(error)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(events, content_type="text/event-stream", headers=headers)


def as_event(chunk: Chunk) -> str:
    fields = {"state": chunk.state} if chunk.data is None else {"text": chunk.data.decode()}
    # JSON has no raw line break, so no text can end its event and forge another.
    return f"event: {chunk.kind}\nid: {chunk.cursor}\nretry: 250\ndata: {json.dumps(fields)}\n\n"


def unanswered(identity: str) -> list[Message]:
    """With their data, which list_messages() leaves out."""
    listed = inbox.list_messages(identity=identity)
    ids = [each.message_id for each in listed if each.state in ("waiting", "running")]
    return [message for each in ids if (message := inbox.get(identity, each))]


def refusal(error: ContinuityError) -> HttpResponse:
    return HttpResponse(str(error), status=error.status, content_type="text/plain")


urlpatterns = [
    path("", page),
    path("<uuid:message_id>/send/", send),
    path("<uuid:message_id>/stop/", stop),
    path("<uuid:message_id>/stream/", stream),
]
