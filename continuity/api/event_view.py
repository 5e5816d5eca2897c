"""The base of the views that serve event streams. It limits how many open at once."""

import threading
from contextlib import ExitStack
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, HttpResponseBase
from rest_framework.request import Request

from continuity.api.base import NEVER_CACHE, StoreView
from continuity.conf import config
from continuity.db.connections import close_before_waiting
from continuity.db.routing import grants_alias
from continuity.errors import Unavailable

# How many requests for a stream may use a database connection of their own at once.
OPENING_AT_ONCE = 4

_openings: dict[str, threading.Semaphore] = {}


class EventStreamView(StoreView):
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._opening:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """After a restart all readers come back at once, and ASGI gives each of them a thread."""
        if isinstance(request._request, ASGIRequest):
            gate = _openings.setdefault(grants_alias(), threading.Semaphore(OPENING_AT_ONCE))
            if not gate.acquire(timeout=min(config().longest_attempt, threading.TIMEOUT_MAX)):
                raise Unavailable("Too many event streams are being opened at once.")
            self._opening.callback(gate.release)
            self._opening.callback(close_before_waiting, persistent_too=True)
        super().initial(request, *args, **kwargs)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(request, response, *args, **kwargs)
        response["Cache-Control"] = f"{NEVER_CACHE}, no-transform"
        return response
