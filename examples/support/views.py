import json
from uuid import uuid4

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path
from django.views.generic import RedirectView

from continuity.errors import InboxFull, InvalidRequest, MessageConflict, TooLarge
from examples.event_stream import event_stream, unanswered
from examples.support.agents import inbox, store


def chat(request: HttpRequest, customer: str) -> HttpResponse:
    identity = f"support:{customer}"
    try:
        if request.method == "POST":
            line = {"role": "user", "text": request.POST.get("text", "")}
            # The id comes with the form, so a second click sends nothing twice.
            inbox.send(identity, json.dumps(line).encode(), message_id=request.POST.get("id"))
            return redirect(request.path)
        if "lines" not in request.GET:
            return render(request, "chat.html", {"id": uuid4()})
        pending = unanswered(identity)
        state = store.load_current(identity)
    except (InboxFull, InvalidRequest, MessageConflict, TooLarge) as error:
        return HttpResponseBadRequest(str(error), content_type="text/plain")
    lines = json.loads(state.data) if state else []
    sent = [json.loads(each.data or "") for each in pending]
    lines += [line for line in sent if line["role"] == "user"]
    # A message that has begun runs before any other. Otherwise the next may be a timer.
    upcoming = min(pending, key=lambda each: (not each.attempts, each.due_at), default=None)
    return render(request, "lines.html", {"lines": lines, "upcoming": upcoming})


def stream(request: HttpRequest, customer: str, message_id: str) -> HttpResponseBase:
    return event_stream(request, f"support:{customer}", message_id)


urlpatterns = [
    path("", RedirectView.as_view(url="guest/")),
    path("<slug:customer>/", chat),
    path("<slug:customer>/<message_id>/stream/", stream),
]
