"""Keeps a held lease alive, and tells when it can no longer be counted on."""

import logging
import math
import threading
import time

from continuity.protocols import Backend
from continuity.types import LeaseGrant

logger = logging.getLogger("continuity")

RENEWALS_PER_TTL = 3
RETRIES_PER_TTL = 10


class DeadlineEvent(threading.Event):
    """An event that counts as set once its deadline has passed.

    Whoever looks at it reads the clock, so it is on time when a renewal hangs, and already set
    when a frozen process wakes up.
    """

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self._deadline = deadline

    def move_deadline(self, deadline: float) -> None:
        """Has no effect once the event is set."""
        if not self.is_set():
            self._deadline = deadline

    def is_set(self) -> bool:
        if time.monotonic() >= self._deadline:
            self.set()
        return super().is_set()

    def wait(self, timeout: float | None = None) -> bool:
        give_up_at = math.inf if timeout is None else time.monotonic() + timeout
        while not self.is_set() and (now := time.monotonic()) < give_up_at:
            super().wait(min(give_up_at - now, self._deadline - now, threading.TIMEOUT_MAX))
        return self.is_set()


class Renewal:
    """Renews one grant in a thread until it is stopped or the lease is lost."""

    def __init__(self, backend: Backend, grant: LeaseGrant, requested_at: float) -> None:
        self._backend = backend
        self._grant = grant
        self._ttl = grant.ttl_ms / 1000
        self._stopped = threading.Event()
        self.lost = DeadlineEvent(requested_at + self._ttl)
        threading.Thread(
            target=self._run, args=(requested_at,), name="continuity-renewal", daemon=True
        ).start()

    def stop(self) -> None:
        self._stopped.set()
        self.lost.move_deadline(math.inf)

    def _run(self, requested_at: float) -> None:
        due_at = requested_at + self._ttl / RENEWALS_PER_TTL
        while not self._stopped.wait(due_at - time.monotonic()) and not self.lost.is_set():
            due_at = self._renew()

    def _renew(self) -> float:
        """Returns when to renew next."""
        sent_at = time.monotonic()
        try:
            renewed = self._backend.renew_leases([self._grant])[self._grant.identity]
        except Exception:
            logger.warning("Could not renew the lease of %r.", self._grant.identity, exc_info=True)
            return time.monotonic() + self._ttl / RETRIES_PER_TTL
        if not self._stopped.is_set():
            if renewed:
                self.lost.move_deadline(sent_at + self._ttl)
            else:
                self.lost.set()
        return sent_at + self._ttl / RENEWALS_PER_TTL
