"""Logs one call, with what its return or its exception says of its outcome."""

import asyncio
import time
from contextlib import contextmanager
from traceback import format_exception

import django.db

from continuity.errors import ContinuityError, StaleFencingToken, Unavailable
from tests.faults.recording import DONE, REFUSED, UNKNOWN
from tests.faults.traffic import interrupts

INTERRUPTED = {"outcome": UNKNOWN, "error": "interrupted"}
# In seconds. Workers that kept connecting would slow the recovery down.
PAUSE_IN_OUTAGE = 0.15


class Declined(Exception):
    """A reply that is no error, but says that nothing was changed."""


class Logged:
    """As a `with` block it swallows the exception, like a worker that catches it and goes on."""

    def __init__(self, log, name, identity, **args):
        self._log, self._interrupts = log, interrupts.raised_in_this_thread()
        self._begun = log.begin(name, identity, args)
        self.result = self.call = self.error = None
        self.notes, self.may_fail_halfway = {}, False

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.end(error)
        return True

    @property
    def was_interrupted(self):
        """A library may have turned the interrupt into an error of its own."""
        return interrupts.raised_in_this_thread() > self._interrupts

    def end(self, error=None):
        if error is None:
            ending = {"outcome": DONE, "result": self.result}
        elif self.was_interrupted or isinstance(error, asyncio.CancelledError):
            ending = INTERRUPTED
        else:
            ending = _failure(error) | ({"outcome": UNKNOWN} if self.may_fail_halfway else {})
        self.error, self.call = error, self._log.end(self._begun, **ending, **self.notes)
        if isinstance(error, asyncio.CancelledError):
            asyncio.current_task().uncancel()
        if self.was_interrupted:
            interrupts.allow_one()
        if self.call.error == "unavailable" and not self.call.rides_along:
            time.sleep(PAUSE_IN_OUTAGE)
        return self.call


@contextmanager
def database_errors():
    """Around the host's own queries, which meet an outage as Django's errors."""
    try:
        yield
    except (django.db.OperationalError, django.db.InterfaceError, django.db.InternalError) as error:
        django.db.close_old_connections()
        raise Unavailable(str(error), outcome_unknown=True) from error


def _failure(error):
    if isinstance(error, Declined):
        return {"outcome": REFUSED, "error": str(error)}
    if not isinstance(error, ContinuityError) or "(HTTP 500)" in str(error):
        return {"outcome": UNKNOWN, "error": "crash", "detail": "".join(format_exception(error))}
    return {
        "outcome": UNKNOWN if error.outcome_unknown else REFUSED,
        "error": error.code,
        "result": error.current if isinstance(error, StaleFencingToken) else None,
        "detail": f"{error} {error.__cause__ or ''}" if error.status >= 500 else "",
    }
