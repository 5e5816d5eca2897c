"""The deployed host, with the hand-made tables and a database for each store that is compared."""

from deploy.settings import *  # noqa: F403
from project.settings import DATABASES, INSTALLED_APPS, database

INSTALLED_APPS += ["benchmarks.speed.by_hand"]

for alias in (
    "few_identities",
    "many_identities",
    "short_history",
    "long_history",
    "few_messages",
    "many_messages",
    "old_transaction",
    "no_old_transaction",
    "short_stream",
    "long_stream",
    "no_schedules",
    "many_schedules",
    "sent_ticks",
    "handled_ticks",
    "pushed_timers",
):
    DATABASES[alias] = {**database, "NAME": alias}
