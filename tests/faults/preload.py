"""Imported once by the fork server, so that a worker or an app server starts in a moment."""

import gc
from unittest import mock

import project.wsgi

# isort: split
import project.urls  # noqa: F401
from continuity.store.messages import ending
from continuity.store.waiting import poller
from tests.faults.servers import app_server  # noqa: F401
from tests.faults.traffic import holds, interrupts, messages, readers, stoppers  # noqa: F401

# At the usual rate, the polls of so many processes would take half of a small machine.
poller.POLL_EVERY = 0.25
# Many attempts fail, and the senders would wait up to minutes for the next.
mock.patch.multiple(ending, FIRST_BACKOFF_MS=100, LONGEST_BACKOFF_MS=2000).start()
interrupts.install()
gc.freeze()
