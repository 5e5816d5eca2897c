"""The deployed host, with the hand-made tables and a database for each size of store."""

from deploy.settings import *  # noqa: F403
from project.settings import DATABASES, INSTALLED_APPS, REST_FRAMEWORK, database

INSTALLED_APPS += ["benchmarks.speed.by_hand"]
REST_FRAMEWORK["DEFAULT_AUTHENTICATION_CLASSES"] = [
    *REST_FRAMEWORK["DEFAULT_AUTHENTICATION_CLASSES"],
    "benchmarks.speed.authentication.StockTokenAuthentication",
]

for alias in (
    "few_identities",
    "many_identities",
    "short_history",
    "long_history",
    "few_messages",
    "many_messages",
):
    DATABASES[alias] = {**database, "NAME": alias}
