"""The production settings, with timeouts short enough to run out hundreds of times in a run."""

import sys

from deploy.settings import *  # noqa: F403
from deploy.settings import LOGGING, options

CONTINUITY = {"LOCK_TIMEOUT": 0.3, "STALL_TIMEOUT": 1}

if "pymysql" in sys.modules:
    # It would load the system's certificates for every connection.
    options["ssl_disabled"] = True

LOGGING["root"]["level"] = "ERROR"
