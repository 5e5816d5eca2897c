import json

import pytest

from tests.support.servers import run_python

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


@pytest.mark.only_on("sqlite")
def test_everything_stays_in_the_database_that_the_callers_thread_chose(tmp_path):
    found = json.loads(run_python("-m", "tests.workers.tenants", tmp_path).stdout.splitlines()[-1])
    assert len(found) == 12
    assert found == {key: [key.partition("-")[2]] for key in found}


def test_the_manuals_two_tenants_share_no_agent_message_or_token(tmp_path):
    done = run_python("-m", "tests.workers.documented_tenants", tmp_path)
    assert done.stdout == "acme to acme\nglobex to globex\n"


@pytest.mark.only_on("sqlite")
def test_a_shared_users_grant_opens_only_the_store_that_it_names(tmp_path):
    found = json.loads(run_python("-m", "tests.workers.shared_users", tmp_path).stdout)
    assert found == {
        "no store": {"agents": 200, "acme": 403, "globex": 403},
        "acme": {"agents": 403, "acme": 200, "globex": 403},
        "superuser": {"agents": 200, "acme": 200, "globex": 200},
    }
