"""The recipe in deploy/, on three real nodes. With -s, it prints how long the writes paused."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from tests.clusters.patroni import LONGEST_CHANGE, patroni_cluster
from tests.support.concurrency import eventually
from tests.support.servers import ROOT, environment, run_python

pytestmark = [pytest.mark.cluster, pytest.mark.patroni]


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with patroni_cluster(tmp_path_factory.mktemp("logs")) as cluster:
        run_python("manage.py", "migrate", **cluster.django_environment)
        yield cluster


@pytest.fixture
def cluster(running_cluster):
    running_cluster.await_health()
    return running_cluster


@contextmanager
def python(cluster, *arguments, **variables):
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=environment(**cluster.django_environment | variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def answer(process, line=None):
    if line:
        print(line, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def go_on(workers):
    for each in workers:
        print(file=each.stdin, flush=True)
    return [answer(each) for each in workers]


def test_the_recipe_passes_the_checks(cluster):
    check = ["check", "--deploy", "--tag", "continuity", "--fail-level", "WARNING"]
    assert "no issues" in run_python("manage.py", *check, **cluster.django_environment).stdout


@pytest.mark.parametrize(("fault", "repair"), [("kill", "start"), ("freeze", "thaw")])
def test_workers_go_on_and_keep_their_holds_through_a_fault(cluster, fault, repair):
    def expiries():
        held = f"identity ~ '^{fault}.*:(sync|async|gate)$'"
        return dict(cluster.sql(f"SELECT identity, expires_at FROM continuity_fence WHERE {held}"))

    with ExitStack() as stack:
        program = "-m", "tests.clusters.patroni_worker"
        workers = [
            stack.enter_context(python(cluster, *program, f"{fault}-{size}", DJANGO_POOL_SIZE=size))
            for size in ("0", "10")
        ]
        assert list(map(answer, workers)) == ["working"] * 2
        old = cluster.leader()
        getattr(old, fault)()
        try:
            cluster.await_leader(other_than=old)
            before = expiries()
            assert len(before) == 6
            assert go_on(workers) == ["working again"] * 2
            eventually(lambda: not expiries().items() & before.items(), LONGEST_CHANGE, every=1)
            assert go_on(workers) == ["served the waiters"] * 2
        finally:
            getattr(old, repair)()
        cluster.await_health()
        print(f"\n{fault}, without and with the pool:", *go_on(workers))
        assert [each.wait(LONGEST_CHANGE) for each in workers] == [0, 0]
    assert run_python("manage.py", "continuity_verify", **cluster.django_environment)


READER = """
import sys, django
django.setup()
from continuity.errors import Unavailable
from continuity.store import ContinuityStore
for identity in sys.stdin:
    try:
        print(ContinuityStore().load_current(identity.strip()).data.decode(), flush=True)
    except Unavailable:
        print("unavailable", flush=True)
"""
WRITER = """
import sys, django
django.setup()
from continuity.store import ContinuityStore
with ContinuityStore().hold("read", wait=120) as agent:
    agent.save(sys.argv[1].encode())
"""


def test_a_replaced_leader_serves_no_stale_read(cluster):
    old = cluster.leader()
    ports = sorted((node.port for node in cluster.nodes), key=lambda port: port != old.port)
    old_one_first = {"DATABASE_PORTS": ",".join(map(str, ports))}
    run_python("-c", WRITER, "old", **cluster.django_environment)
    with ExitStack() as stack:
        kept, pooled, new, late = (
            stack.enter_context(
                python(cluster, "-c", READER, DJANGO_POOL_SIZE=size, **old_one_first)
            )
            for size in ("0", "4", "0", "0")
        )
        assert [answer(each, "read") for each in (kept, pooled, late)] == ["old"] * 3
        old.freeze()
        try:
            cluster.await_leader(other_than=old)
            run_python("-c", WRITER, "new", **cluster.django_environment)

            old.thaw_postgresql()
            assert cluster.sql("SELECT pg_is_in_recovery()", old) == [(False,)]
            for each in (kept, pooled, new):
                print("read", file=each.stdin, flush=True)
            assert [answer(each) for each in (kept, pooled, new)] == ["unavailable"] * 3
            assert [answer(each, "read") for each in (kept, pooled, new)] == ["new"] * 3
        finally:
            old.thaw()
        cluster.await_health()
        assert answer(pooled, "read") == "new", "the old leader has taken over again"
        assert old.is_a("replica")
        cluster.sql("SELECT pg_wal_replay_pause()", old)
        run_python("-c", WRITER, "newest", **cluster.django_environment)
        assert [answer(each, "read") for each in (kept, pooled, new, late)] == ["newest"] * 4
        cluster.sql("SELECT pg_wal_replay_resume()", old)
