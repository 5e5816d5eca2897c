import json

import pytest

from tests.support.servers import run_python


@pytest.mark.only_on("sqlite")
def test_everything_stays_in_the_database_that_the_callers_thread_chose(tmp_path):
    found = json.loads(run_python("-m", "tests.workers.tenants", tmp_path).stdout.splitlines()[-1])
    assert len(found) == 12
    assert found == {key: [key.partition("-")[2]] for key in found}


def test_the_manuals_two_tenants_share_no_agent_message_or_token(tmp_path):
    done = run_python("-m", "tests.workers.documented_tenants", tmp_path)
    assert done.stdout == "acme to acme\nglobex to globex\n"
