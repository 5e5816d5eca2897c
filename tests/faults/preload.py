"""Imported once by the fork server, so that a worker or an app server starts in a moment."""

import gc

import project.wsgi

# isort: split
import project.urls  # noqa: F401
from continuity.store.messages import turns
from continuity.store.waiting import poller
from tests.faults.servers import app_server  # noqa: F401
from tests.faults.traffic import holds, interrupts, messages  # noqa: F401

# At the usual rate, the polls of so many processes would take half of a small machine.
poller.POLL_EVERY = 0.25
# Many attempts fail, and the senders would wait up to minutes for the next.
turns.FIRST_BACKOFF_MS, turns.LONGEST_BACKOFF_MS = 100, 2000
interrupts.install()
gc.freeze()
