"""The runnable host on the cluster of patroni.yml, with no proxy between. See docs/scaling.md."""

import os

from deploy.settings import *  # noqa: F403
from deploy.settings import database, options

# All of the nodes, with commas between them. DATABASE_URL gives the login and the database's name.
database["HOST"] = os.environ["DATABASE_HOSTS"]
database["PORT"] = os.environ.get("DATABASE_PORTS", "5432")
options["target_session_attrs"] = "read-write"
# For each node in turn.
options["connect_timeout"] = 2
# CALL_TIMEOUT covers the store's calls. These end your own queries to a machine that has vanished.
options.update(keepalives_idle=5, keepalives_interval=2, tcp_user_timeout=10_000)

if size := int(os.environ.get("DJANGO_POOL_SIZE", "0")):
    # The pool doubles its pause after each failure to connect, until reconnect_timeout.
    options["pool"] = {"min_size": 2, "max_size": size, "timeout": 5, "reconnect_timeout": 5}
database["CONN_MAX_AGE"] = 0 if size else int(os.environ.get("DJANGO_CONN_MAX_AGE", "600"))

CONTINUITY = {
    # A hold survives an outage of 35 s, and a failover takes 25 to 30.
    "LEASE_TTL": 60,
    # A call to a frozen leader waits this long.
    "CALL_TIMEOUT": 10,
}
