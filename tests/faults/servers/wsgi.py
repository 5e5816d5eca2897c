"""The runnable host, with a trap."""

import os
from importlib import import_module
from pathlib import Path

from project.wsgi import application  # noqa: F401
from tests.faults.traffic import traps

traps.install(Path(os.environ["FAULTS_TRAP"]))
# Once, and not in each of gunicorn's workers.
import_module("project.urls")
