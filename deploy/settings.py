"""The runnable host, with the database options for production. See docs/deployment.md."""

from project.settings import *  # noqa: F403
from project.settings import database

options = database.setdefault("OPTIONS", {})
if database["ENGINE"] != "django.db.backends.sqlite3":
    options["connect_timeout"] = 5

if database["ENGINE"] == "django.db.backends.postgresql":
    # Behind PgBouncer, the next transaction may be on another connection.
    database["DISABLE_SERVER_SIDE_CURSORS"] = True
