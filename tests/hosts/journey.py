"""Sets up one of the variants in this process, and uses the app in it from start to end."""

import base64
import gzip
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import django
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.db import connections
from django.test import Client

from tests.hosts.variants import APPS, VARIANTS

BASE = "/api/continuity/v1/"


def set_up(directory, changes):
    # As if they were not installed at all.
    sys.modules.update(drf_spectacular=None, drf_spectacular_sidecar=None)
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "ATOMIC_REQUESTS": True}
    smallest = {
        "SECRET_KEY": directory,
        "INSTALLED_APPS": APPS,
        "ROOT_URLCONF": "tests.hosts.urls",
        "ALLOWED_HOSTS": ["testserver"],
        "PASSWORD_HASHERS": ["django.contrib.auth.hashers.MD5PasswordHasher"],
        "DATABASES": {
            alias: {**sqlite, "NAME": f"{directory}/{alias}"}
            for alias in ("default", "other", "replica")
        },
    }
    settings.configure(**smallest | changes)
    django.setup()
    call_command("check")
    for alias in ("default", "other"):
        call_command("migrate", database=alias, verbosity=0)


def committed(alias, sql):
    with closing(sqlite3.connect(settings.DATABASES[alias]["NAME"])) as connection:
        return connection.execute(sql).fetchall()


def use_the_app(store_alias, users_alias):
    from continuity.models import AccessGrant, ContinuityRecord
    from continuity.store import ContinuityStore

    user = get_user_model()(**{get_user_model().USERNAME_FIELD: "robot@example.com"})
    user.set_password("password")
    user.save()
    login = base64.b64encode(b"robot@example.com:password").decode()
    client = Client(True, headers={"Authorization": f"Basic {login}"})
    assert Client().get(f"{BASE}records/").status_code == 401
    assert client.get(f"{BASE}records/").status_code == 403

    call_command("continuity_grant", "robot@example.com", "team:", "write")
    AccessGrant(user=user, prefix="more:", level="read").save()
    assert committed(users_alias, "SELECT count(*) FROM continuity_accessgrant") == [(2,)]

    asked = {"identities": ["team:a"], "holder": "worker"}
    reply = client.post(f"{BASE}leases/acquire/", asked, "application/json")
    assert reply.json()["results"]["team:a"]["fencing_token"] == 1
    assert committed(store_alias, "SELECT fence FROM continuity_fence") == [(1,)]

    for version in (1, 2):
        data = b"%d" % version * 1000
        query = f"identity=team:a&generation=0&checkpoint_version={version}&fencing_token=1"
        saved_at = client.put(f"{BASE}snapshots/s/?{query}", data).json()["saved_at"]
        assert abs(datetime.fromisoformat(saved_at) - datetime.now(UTC)) < timedelta(minutes=1)
        reply = client.get(f"{BASE}snapshots/s/", headers={"Accept-Encoding": "gzip"})
        assert (gzip.decompress if "Content-Encoding" in reply else bytes)(reply.content) == data
    assert client.put(f"{BASE}snapshots/s/?{query}", b"x").status_code == 409

    with ContinuityStore().hold("team:b") as agent:
        agent.save(b"state")
        assert agent.load() == b"state"
        with ContinuityStore().fenced("team:b", fencing_token=agent.fencing_token) as alias:
            assert alias == store_alias
    assert ContinuityRecord.objects.get().identity == "team:b"
    assert len(list(ContinuityStore(using=store_alias).list_snapshots())) == 2
    reply = client.get(f"{BASE}snapshots/")
    assert len(reply.json()["results"]) == 2
    assert client.get(f"{BASE}records/team:b/").status_code == 200

    user.delete()
    assert not AccessGrant.objects.exists()
    assert connections["replica"].connection is None


if __name__ == "__main__":
    *aliases, changes = VARIANTS[sys.argv[1]]
    set_up(sys.argv[2], changes)
    use_the_app(*aliases)
    print("the journey ended")
