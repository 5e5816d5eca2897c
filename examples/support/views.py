import json
from uuid import uuid4

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.urls import path
from django.views.generic import RedirectView

from continuity.errors import InboxFull, InvalidRequest, MessageConflict, TooLarge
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
        is_thinking = any(inbox.list_messages(identity=identity, state="running"))
        state = store.load_current(identity)
    except (InboxFull, InvalidRequest, MessageConflict, TooLarge) as error:
        return HttpResponseBadRequest(str(error), content_type="text/plain")
    lines = json.loads(state.data) if state else []
    return render(request, "lines.html", {"lines": lines, "is_thinking": is_thinking})


urlpatterns = [path("", RedirectView.as_view(url="guest/")), path("<slug:customer>/", chat)]
