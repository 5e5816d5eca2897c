"""Imported once by the fork server, so that a worker or an app server starts in a moment."""

import gc

import project.wsgi

# isort: split
import project.urls  # noqa: F401
from continuity.store import lookout
from tests.faults.servers import app_server  # noqa: F401
from tests.faults.traffic import holds, interrupts, messages  # noqa: F401

# At the usual rate, the polls of so many processes would take half of a small machine.
lookout.POLL_EVERY = 0.25
interrupts.install()
gc.freeze()
