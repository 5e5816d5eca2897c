"""A host whose router chooses the store by tenant, and leaves the users in one database."""

import io
import json
import sys
from contextvars import ContextVar

import django
from django.conf import settings
from django.core.management import call_command

from project import settings as host

STORES = "agents", "acme", "globex"
tenant = ContextVar("tenant", default="agents")


class StoreRouter:
    def db_for_write(self, model, **hints):
        return tenant.get() if model._meta.app_label.startswith("continuity") else "default"

    db_for_read = db_for_write


def set_up(directory):
    databases = {
        alias: {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{directory}/{alias}"}
        for alias in ("default", *STORES)
    }
    own = {"DATABASES": databases, "DATABASE_ROUTERS": [StoreRouter()], "ALLOWED_HOSTS": ["*"]}
    given = {name: value for name, value in vars(host).items() if name.isupper()}
    settings.configure(**given | own, WHITENOISE_AUTOREFRESH=True)
    django.setup()
    call_command("migrate", verbosity=0)
    for alias in STORES:
        call_command("migrate", "continuity", database=alias, verbosity=0)


def statuses(*grant_options, **traits):
    from django.test import Client

    from tests.factories import TokenFactory, UserFactory

    token, found = TokenFactory(user=UserFactory(**traits)), {}
    grant = token.user.username, "", "read", *grant_options
    call_command("continuity_grant", *grant, stdout=io.StringIO())
    client = Client(headers={"Authorization": f"Token {token.key}"})
    for alias in STORES:
        before = tenant.set(alias)
        found[alias] = client.get("/api/continuity/v1/records/").status_code
        tenant.reset(before)
    return found


if __name__ == "__main__":
    set_up(sys.argv[1])
    found = {
        "no store": statuses(),
        "acme": statuses("--store", "acme"),
        "superuser": statuses(superuser=True),
    }
    print(json.dumps(found))
