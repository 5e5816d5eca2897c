"""The manual's router and middleware, in a host with two tenants that must share nothing."""

import sys

import django
from django.conf import settings
from django.core.management import call_command

from project import settings as host
from tests.contrib.pages import examples_in

TENANTS = "acme", "globex"
exec(examples_in("scaling.md")[0], recipe := vars(sys.modules[__name__]))


def set_up(directory):
    databases = {
        alias: {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{directory}/{alias}"}
        for alias in TENANTS
    }
    settings.configure(
        **{name: value for name, value in vars(host).items() if name.isupper()}
        | {
            # Without an engine, so that any query that strays there raises.
            "DATABASES": {"default": {}, **databases},
            "DATABASE_ROUTERS": ["__main__.TenantRouter"],
            "MIDDLEWARE": ["__main__.tenant_by_host", *host.MIDDLEWARE],
            "ALLOWED_HOSTS": [".example.com"],
            "WHITENOISE_AUTOREFRESH": True,
        }
    )
    django.setup()
    for alias in TENANTS:
        call_command("migrate", database=alias, verbosity=0)


def main():
    from django.test import Client

    from continuity.inbox import Inbox
    from continuity.store import ContinuityStore
    from tests.factories import AccessGrantFactory, TokenFactory

    def call(method, at, key, *data):
        headers = {"Host": f"{at}.example.com", "Authorization": f"Token {key}"}
        path = "/api/continuity/v1/inbox/same/m/"
        return Client().generic(method, path, *data, headers=headers).status_code

    store, tenant, keys = ContinuityStore(), recipe["tenant"], {}
    with tenant("acme"), store.hold("same") as first, tenant("globex"), store.hold("same") as other:
        first.save(b"acme")
        other.save(b"globex")
    for alias in TENANTS:
        with tenant(alias):
            grant = AccessGrantFactory.build(level="write")
            grant.user.save()
            grant.save()
            keys[alias] = TokenFactory.build(user=grant.user)
            keys[alias].save()
        assert call("PUT", alias, keys[alias].key, f" to {alias}") < 300
    assert [call("GET", at, keys["acme"].key) for at in (*TENANTS, "other")] == [200, 401, 404]
    for alias in TENANTS:
        inbox = Inbox(own := ContinuityStore(using=alias))
        inbox.handler("")(lambda turn: turn.save(turn.load() + turn.message.data))
        assert inbox.drain() == 1
        print(own.load_current("same").data.decode())


if __name__ == "__main__":
    set_up(sys.argv[1])
    main()
