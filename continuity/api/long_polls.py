"""Caps a process's open long polls, so that saves and renewals always find a thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest

from continuity.concurrency.per_process import PerProcess
from continuity.conf import config

# ASGI and runserver give each request a thread, so a poll takes no other request's thread.
WITH_OWN_THREADS = 256


class _LongPolls(PerProcess):
    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._open: set[object] = set()
        self._threads_seen: WeakSet[threading.Thread] = WeakSet()

    @contextmanager
    def room_for(self, request: HttpRequest) -> Iterator[bool]:
        """Yields whether the request may wait."""
        try:
            with self._lock:
                if has_room := len(self._open) < self._limit(request):
                    self._open.add(request)
            yield has_room
        finally:
            self._open.discard(request)

    def _limit(self, request: HttpRequest) -> int:
        if (given := config().max_long_polls) is not None:
            return given
        if isinstance(request, ASGIRequest):
            return WITH_OWN_THREADS
        if not request.META.get("wsgi.multithread"):
            return 0
        # runserver is built on socketserver, whose threads are named after this method.
        if "process_request_thread" in threading.current_thread().name:
            return WITH_OWN_THREADS
        # WSGI does not say how many threads there are, so count the threads seen so far.
        self._threads_seen.add(threading.current_thread())
        return max(1, sum(each.is_alive() for each in self._threads_seen) // 2)


room_for = _LongPolls().room_for
