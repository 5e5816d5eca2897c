import shutil
import subprocess

import pytest
from django.contrib.auth.models import Group

from continuity.errors import StaleFencingToken
from examples import django_task
from tests.support.calls import fence
from tests.support.servers import ROOT, api_url, environment, run_python


@pytest.fixture
def variables(port_of, api_token):
    return {"CONTINUITY_URL": api_url(port_of("gunicorn")), "CONTINUITY_TOKEN": api_token}


@pytest.mark.slow
def test_the_sync_worker_resumes(variables):
    printed = [run_python("-m", "examples.sync_worker", **variables).stdout for _ in range(2)]
    assert "".join(printed).splitlines() == [f"saved step {n}" for n in range(1, 7)]


@pytest.mark.slow
def test_the_async_workers_tasks_take_turns(variables):
    printed = run_python("-m", "examples.async_worker", **variables).stdout
    assert sorted(printed.splitlines()) == [
        f"example:{agent}: answer {n}" for agent in ("billing", "triage") for n in (1, 2)
    ]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_curl_script_resumes(variables):
    script, env = ROOT / "examples/protocol.sh", environment(**variables, no_proxy="*")
    subprocess.check_output([script], env=env)
    assert subprocess.check_output([script], env=env, text=True).splitlines() == [
        "acquired with token 2",
        "resumed: turn 1",
        "saved version 2",
        "an earlier token gets: stale_fencing_token",
        "the lease is renewed",
    ]


def test_the_django_task_writes_its_row_only_while_it_owns_the_agent(store):
    def be_revoked_while_thinking(opened):
        store.revoke_lease(django_task.IDENTITY, fencing_token=fence(django_task.IDENTITY))
        return "never opened"

    django_task.open_case()
    with pytest.raises(StaleFencingToken):
        django_task.open_case(be_revoked_while_thinking)
    django_task.open_case()
    assert sorted(Group.objects.values_list("name", flat=True)) == ["case 1", "case 2"]
