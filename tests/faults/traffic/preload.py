"""Imported once by the fork server, so that a worker starts in a moment."""

import gc

import tests.support.django_ready  # noqa: F401

# isort: split
from tests.faults.traffic import holds, interrupts, messages, workers  # noqa: F401

interrupts.install()
gc.freeze()
