"""Projects unlike ours. Each runs in its own process, on SQLite, with ATOMIC_REQUESTS."""

import pytest

from tests.hosts.variants import VARIANTS
from tests.support.servers import run_python

pytestmark = [pytest.mark.only_on("sqlite"), pytest.mark.by_version, pytest.mark.slow]


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_app_works_in_each_kind_of_project(variant, tmp_path):
    done = run_python("-m", "tests.hosts.journey", variant, tmp_path)
    assert done.stdout.endswith("the journey ended\n")


IN_MEMORY = """
import sys, django
from django.conf import settings
from django.core.management import call_command
from tests.hosts.variants import APPS

database = {"ENGINE": "django.db.backends.sqlite3", "NAME": sys.argv[1]}
settings.configure(INSTALLED_APPS=APPS, DATABASES={"default": database})
django.setup()
call_command("migrate", verbosity=0)
from continuity.store import ContinuityStore

with ContinuityStore().hold("a", ttl=1.5) as agent:
    lost = agent.lost.wait(2)
    agent.save(b"state")
with ContinuityStore().hold("a") as agent:
    print(agent.load(), "lost" if lost else "renewed")
"""


@pytest.mark.parametrize(
    ("name", "lease"), [(":memory:", "lost"), ("file:agents?mode=memory&cache=shared", "renewed")]
)
def test_an_in_memory_database_works_and_a_shared_one_is_renewed_too(name, lease):
    assert run_python("-c", IN_MEMORY, name).stdout == f"b'state' {lease}\n"
