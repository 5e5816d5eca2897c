"""A real prefork worker on a Redis server of its own."""

import random
import subprocess
import sys
from contextlib import contextmanager

import pytest
from celery import Celery
from celery.exceptions import SoftTimeLimitExceeded

from continuity.inbox import Inbox
from tests.support.concurrency import LONGEST_WAIT, eventually
from tests.support.databases import database_url, observer
from tests.support.inbox import send, state_of
from tests.support.servers import ROOT, environment, free_port, listening, program

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

TASKS = 12


@contextmanager
def worker_on_redis():
    port = free_port()
    url = f"redis://127.0.0.1:{port}"
    redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    celery = [sys.executable, "-m", "celery", "-A", "tests.workers.celery_app", "worker"]
    options = ["--concurrency=1", "--without-mingle", "--without-gossip", "--loglevel=error"]
    variables = environment(
        BROKER_URL=url,
        DATABASE_URL=database_url(),
        DJANGO_SETTINGS_MODULE="tests.settings",
        # Otherwise Celery closes the connection after each task, and whatever was left on it.
        TEST_CONN_MAX_AGE="600",
    )
    with (
        listening(redis, port, stdout=subprocess.DEVNULL),
        subprocess.Popen([*celery, *options], cwd=ROOT, env=variables) as worker,
        Celery(broker=url, backend=url, set_as_current=False) as app,
    ):
        try:
            yield app
        finally:
            worker.terminate()


def test_a_save_after_the_soft_time_limit_is_stored(store):
    chance, saved = random.Random(12), 0
    with worker_on_redis() as app, observer() as other:
        for number in range(TASKS):
            identity, limit = f"agent:{number}", chance.uniform(0.5, 1)
            task = app.send_task("work", [identity], soft_time_limit=limit)
            outcome = task.get(LONGEST_WAIT, propagate=False)
            # On a busy machine, the limit can be reached before the first save.
            if not isinstance(outcome, SoftTimeLimitExceeded):
                assert other.sees(outcome, identity.encode())
                saved += 1
            assert list(store.list_leases()) == []
    assert saved > TASKS / 2


def test_tasks_drain_an_inbox_and_a_periodic_one_picks_up_after_a_time_limit(store):
    inbox = Inbox(store)
    with worker_on_redis() as app:
        for name in "12":
            send(inbox, name)
            assert app.send_task("drain", ["a"]).get(LONGEST_WAIT) == 1
        send(inbox, "slow", "3")
        cut_short = app.send_task("drain", ["a"], soft_time_limit=2).get(
            LONGEST_WAIT, propagate=False
        )
        assert isinstance(cut_short, SoftTimeLimitExceeded)
        assert "SoftTimeLimitExceeded" in inbox.get("a", "slow").error
        eventually(lambda: app.send_task("drain").get(LONGEST_WAIT))
    assert state_of(store) == b"12slow3"
