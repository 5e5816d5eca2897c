"""The production settings, with timeouts short enough to run out hundreds of times in a run."""

import os
import sys

if "DATABASE_HOSTS" in os.environ:
    from deploy.patroni_settings import *  # noqa: F403
else:
    from deploy.settings import *  # noqa: F403
from deploy.settings import LOGGING, database, options

CONTINUITY = {"LOCK_TIMEOUT": 0.3, "STALL_TIMEOUT": 1, "CALL_TIMEOUT": 2}
# The checker reads every stream at the end of a run.
CONTINUITY["STREAM_RETENTION"] = 86_400
if key := os.environ.get("FAULTS_KEY"):
    CONTINUITY |= {"ENCRYPTION_KEYS": [key], "ENCRYPTION_REQUIRED": True}

database["CONN_MAX_AGE"] = 600
if "pymysql" in sys.modules and "mysql" in database["ENGINE"]:
    # It would load the system's certificates for every connection.
    options["ssl_disabled"] = True

LOGGING["root"]["level"] = "ERROR"
