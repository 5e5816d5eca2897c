"""An export is one moment of the whole store, and workers go on while it is taken."""

import gc
import itertools
import threading
import tracemalloc
from types import SimpleNamespace

import pytest
from django.db import connection, transaction

from continuity import testing
from continuity.inbox import Inbox
from continuity.models import Fence
from continuity.store import listing
from continuity.store.maintenance.transfer import exporting, sqlite_copy
from continuity.store.maintenance.transfer.export_writer import ExportWriter
from tests.contrib.graphs import echo, log_of, say
from tests.support.calls import acquire, save
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_background
from tests.support.connecting import connecting_with
from tests.support.databases import delete_all_rows, scalar
from tests.support.inbox import state_of
from tests.support.stored import KEY, contents, converse, entries, loadable, noise, run, turns

pytestmark = pytest.mark.by_database

AGENTS = [f"ring:{n:02}" for n in range(12)]
JOBS, HOPS = 4, 4
IS_SQLITE = connection.vendor == "sqlite"


@pytest.fixture
def path(store, tmp_path):
    return tmp_path / "export"


def in_another_thread(call):
    with in_background(call) as done:
        done.result(LONGEST_WAIT)


@pytest.fixture
def after_each_identity(monkeypatch):
    def arrange(call):
        def add(writer, bundle):
            real_add(writer, bundle)
            call()

        monkeypatch.setattr(ExportWriter, "add", add)

    real_add = ExportWriter.add
    return arrange


@pytest.fixture
def between_slices(monkeypatch):
    """Each of SQLite's slices then copies one batch."""

    def arrange(call):
        clock = SimpleNamespace(monotonic=sqlite_copy.time.monotonic, sleep=lambda _: call())
        monkeypatch.setattr(sqlite_copy, "SLICE", 0)
        monkeypatch.setattr(sqlite_copy, "time", clock)

    return arrange


@pytest.fixture(params=["default journal", "WAL"] if IS_SQLITE else ["server"])
def meanwhile(request, store, after_each_identity, between_slices):
    """meanwhile(call) has another thread make that call between the export's reads."""
    if request.param == "WAL":
        scalar("PRAGMA journal_mode = WAL")
    arrange = between_slices if request.param == "default journal" else after_each_identity
    yield lambda call: arrange(lambda: in_another_thread(call))
    if request.param == "WAL":
        # Only the last connection can leave WAL mode.
        eventually(lambda: not background_threads())
        scalar("PRAGMA journal_mode = DELETE")


class Ring:
    """Jobs go backwards round the agents, towards agents that an export has read already."""

    def __init__(self, store):
        self.store, self.inbox = store, Inbox(store)
        self.inbox.handler("ring:")(self.pass_on)
        for agent in AGENTS:
            store.release_leases([acquire(store, agent)])
        for job in range(JOBS):
            self.inbox.send(AGENTS[3 * job], b"%d.0" % job, delay=3600)

    def pass_on(self, turn):
        turn.save((turn.load() or b"") + turn.message.data + b" ")
        job, hop = map(int, turn.message.data.split(b"."))
        if hop + 1 < HOPS:
            to = AGENTS[AGENTS.index(turn.message.identity) - 1]
            turn.send(to, b"%d.%d" % (job, hop + 1), delay=3600)

    def hop(self):
        for message in list(self.inbox.list_messages(state="waiting")):
            testing.make_due(message.identity)
        return self.inbox.drain()

    def handled(self):
        return sorted(b"".join(state_of(self.store, each) or b"" for each in AGENTS).split())

    def finish_from(self, path):
        delete_all_rows()
        run("import", path)
        run("verify")
        while self.hop():
            pass
        assert self.handled() == [b"%d.%d" % (job, n) for job in range(JOBS) for n in range(HOPS)]


@pytest.mark.parametrize("flags", [[], ["--prefix", "ring:"]], ids=["whole", "prefix"])
def test_jobs_that_agents_pass_on_are_neither_lost_nor_doubled(store, path, meanwhile, flags):
    ring, hops = Ring(store), itertools.count(1)
    meanwhile(lambda: next(hops) < HOPS and ring.hop())
    run("export", path, *flags)
    assert ring.handled()
    ring.finish_from(path)


@pytest.mark.only_on("postgresql")
def test_an_export_through_pgbouncer_is_consistent(store, path, meanwhile, pgbouncer):
    with connecting_with(**pgbouncer):
        ring = Ring(store)
        meanwhile(ring.hop)
        run("export", path)
        ring.finish_from(path)


def test_threads_fences_and_the_floor_are_of_the_same_moment(store, path, meanwhile):
    def write():
        if (n := next(rounds)) <= 4:
            store.raise_fencing_floor(100 * n)
            say(echo(), str(n))
            converse(store, n, first=n, token=100 * n + 1)
            moments.append((contents(store), log_of(echo())))

    rounds, moments = itertools.count(1), []
    write()
    meanwhile(write)
    run("export", path)
    delete_all_rows()
    run("import", path)
    assert len(moments) > 1
    assert (contents(store), log_of(echo())) == moments[len(entries(store)) - 1]
    assert acquire(store, "new").fencing_token == 100 * len(entries(store)) + 2


def test_stall_timeout_does_not_end_an_export(store, configure, path, after_each_identity):
    save(store)
    configure(STALL_TIMEOUT=0.001)
    after_each_identity(lambda: threading.Event().wait(0.05))
    assert "Exported 1 identity" in run("export", path).out


@pytest.mark.only_on("postgresql", "mysql")
def test_an_export_fails_rather_than_block_a_migration(
    store, path, after_each_identity, monkeypatch
):
    def migrate():
        assert began.wait(LONGEST_WAIT)
        scalar("ALTER TABLE continuity_fence ALTER COLUMN fence SET DEFAULT 0")

    def query_until_it_fails():
        began.set()
        eventually(lambda: not Fence.objects.exists())

    save(store)
    began = threading.Event()
    monkeypatch.setattr(exporting, "MIGRATION_POLL_INTERVAL", 0)
    after_each_identity(query_until_it_fails)
    with in_background(migrate):
        assert "A migration" in run("export", path, fails=True).err
    assert not path.exists()


def test_an_export_refuses_to_join_a_callers_transaction(path):
    with transaction.atomic():
        assert "outside atomic()" in run("export", path, fails=True).err


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(("many", "count"), [("identities", 61), ("messages", 301)])
def test_an_exports_memory_does_not_grow_with_the_store(store, path, monkeypatch, many, count):
    def insert(writer, table, *values):
        real_insert(writer, table, *values)
        if table == many and next(done) in (11, count):
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])

    with transaction.atomic():
        for n in range(count):
            Inbox(store).send(f"agent:{n}" if many == "identities" else "a", b"")
    real_insert, done, sizes = ExportWriter._insert, itertools.count(1), []
    monkeypatch.setattr(listing, "PAGE_SIZE", 10)
    monkeypatch.setattr(ExportWriter, "_insert", insert)
    tracemalloc.start()
    try:
        run("export", path)
    finally:
        tracemalloc.stop()
    assert sizes[1] - sizes[0] < 200_000


def log_objects():
    return scalar(f"SELECT COUNT(*) FROM sqlite_master WHERE name GLOB '{sqlite_copy.LOG}*'")


@pytest.mark.only_on("sqlite")
class TestSQLiteWithoutWAL:
    def test_an_export_finishes_under_writes_that_never_pause(
        self, store, path, monkeypatch, configure
    ):
        def write():
            for turn in itertools.count(1):
                converse(store, turn, first=turn)
                writing.set()
                if exported.is_set():
                    return

        configure(ENCRYPTION_KEYS=[KEY], LOCK_TIMEOUT=LONGEST_WAIT)
        save(store, identity="large", session="t", data=noise(5_000_000))
        monkeypatch.setattr(sqlite_copy, "SLICE", 0.001)
        writing, exported = threading.Event(), threading.Event()
        with in_background(write):
            try:
                assert writing.wait(LONGEST_WAIT)
                run("export", path)
            finally:
                exported.set()
        assert not log_objects()
        delete_all_rows()
        run("import", path)
        assert loadable(store) == turns(entries(store)) != {}

    def test_writers_are_not_blocked_while_the_file_is_written(
        self, store, path, after_each_identity
    ):
        save(store)
        after_each_identity(lambda: in_another_thread(lambda: save(store, 2)))
        run("export", path)
        assert entries(store) == [2, 1]

    def test_a_store_without_writers_is_only_read(self, store, path, between_slices):
        converse(store, 3)
        between_slices(lambda: None)
        before = scalar("PRAGMA schema_version")
        run("export", path)
        assert scalar("PRAGMA schema_version") == before

    @pytest.mark.parametrize("event", ["another export", "more than the log keeps"])
    def test_the_copy_restarts_after_a_change_that_the_log_missed(
        self, store, path, between_slices, monkeypatch, event
    ):
        def disturb():
            if (n := next(slices)) == 4 and event == "another export":
                run("export", f"{path}2")
            if n in (1, 4):
                save(store, n, identity="first", session="t")
                converse(store, n + 5, first=n + 3)

        slices = itertools.count(1)
        converse(store, 3)
        monkeypatch.setattr(sqlite_copy, "LOG_LENGTH", 5)
        between_slices(lambda: in_another_thread(disturb))
        run("export", path)
        before = contents(store)
        delete_all_rows()
        run("import", path)
        assert contents(store) == before

    def test_the_log_of_a_killed_export_stays_short_until_the_next_removes_it(
        self, store, path, between_slices, monkeypatch
    ):
        converse(store, 1)
        writes = iter([lambda: converse(store, 2, first=2)])
        between_slices(lambda: next(writes, lambda: None)())
        monkeypatch.setattr(sqlite_copy, "LOG_LENGTH", 5)
        with monkeypatch.context() as killed:
            killed.setattr(sqlite_copy._Copier, "_remove_log", lambda _: None)
            run("export", path)
        converse(store, 9, first=3)
        assert scalar(f"SELECT COUNT(*) FROM {sqlite_copy.LOG}") == 5
        run("export", f"{path}2")
        assert not log_objects()
