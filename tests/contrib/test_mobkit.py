"""Every call goes through MobKit's own dispatcher, as JSON, the way its gateway sends it."""

import asyncio
import base64
import hashlib
import json
import os
import sqlite3
import warnings
from contextlib import closing
from functools import partial

import pytest
from meerkat_mobkit.agent_builder import CallbackDispatcher

from continuity import errors
from continuity.contrib.mobkit import MobKitProvider
from continuity.models import SessionSnapshot
from continuity.protocol import mobkit_ids, validation
from continuity.protocol.calls import backend_of
from continuity.store.maintenance import interventions
from tests.factories import AccessGrantFactory, RecordFactory, TokenFactory
from tests.management.test_import_mobkit import fill
from tests.support import calls
from tests.support.calls import expire, nothing_changes, refused
from tests.support.proxy import answer, drop_reply
from tests.support.servers import free_port
from tests.support.stored import run

CLASSIFYING_WORDS = ["stale_fencing_token", "stale_checkpoint_version", "not_found", "corruption"]
REVISION = f"row-sha256:{hashlib.sha256(b'state').hexdigest()}"


class Gateway:
    def __init__(self, backend, identity="a", **options):
        self.identity = identity
        self.provider = MobKitProvider(backend, **options)
        self._dispatcher = CallbackDispatcher()
        self._dispatcher.register_continuity_store(self.provider)
        self._dispatcher.register_lease_provider(self.provider)

    def call(self, operation, **params):
        kind = "lease_provider" if operation.endswith("_leases") else "continuity_store"
        reply = self._dispatcher.handle_callback(f"callback/{kind}/{operation}", params)
        return json.loads(json.dumps(asyncio.run(reply)))

    def acquire(self, name="mob"):
        results = self.call("acquire_leases", identities=[self.identity], runtime_instance=name)
        return results[self.identity]

    def bind(self, token=1, **fields):
        record = vars(RecordFactory(identity=self.identity, **fields))
        self.call("upsert_continuity_record", record=record, fencing_token=token)
        return record

    def save(self, version=1, token=1, session="s", generation=0, data=b"state"):
        self.call(
            "save_session_snapshot",
            identity=self.identity,
            session_id=session,
            generation=generation,
            version=version,
            fencing_token=token,
            snapshot={"data": base64.b64encode(data).decode()},
        )

    def load(self, session="s"):
        reply = self.call("load_session_snapshot", session_id=session)
        return reply and base64.b64decode(reply["data"])

    def resolve(self):
        return self.call("resolve_many", identities=[self.identity])[self.identity]

    def by_session(self, session="s"):
        return self.call("resolve_record_by_session", session_id=session)

    def delete_record(self, token=1):
        self.call("delete_continuity_record", identity=self.identity, fencing_token=token)

    def delete_snapshot(self, revision=REVISION, session="s"):
        return self.call(
            "delete_session_snapshot_if_current_revision",
            session_id=session,
            expected_current_revision=revision,
        )

    def start(self):
        self.acquire()
        self.bind()
        self.save()
        return self


def classified_as(caught):
    text = str(caught.value).lower().replace("_", "")
    return [word for word in CLASSIFYING_WORDS if word.replace("_", "") in text]


def test_a_lease_is_acquired_renewed_released_and_then_lost(backend):
    gateway = Gateway(backend, ttl=90)
    grant = {"identity": "a", "fencing_token": 1, "ttl": 90_000}
    assert gateway.acquire() == {"result": "acquired", **grant}
    assert gateway.call("renew_leases", grants=[grant]) == {"a": {"result": "renewed", **grant}}
    gateway.call("release_leases", grants=[grant])
    lost = {"result": "lost", "identity": "a"}
    assert gateway.call("renew_leases", grants=[grant]) == {"a": lost}


def test_two_runtimes_with_the_same_name_are_two_holders(backend):
    first, second = Gateway(backend), Gateway(backend)
    first.acquire()
    (lease,) = backend.list_leases()
    assert lease.holder.startswith("mob#")
    assert second.acquire() == {"result": "already_held", "identity": "a", "holder": lease.holder}
    assert first.acquire()["fencing_token"] == 2


@pytest.mark.slow
def test_a_forked_child_is_another_holder_without_its_parents_token(connect, port_of):
    gateway = Gateway(connect(port_of("gunicorn"))).start()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        status = 1
        try:
            assert gateway.acquire()["result"] == "already_held"
            with pytest.raises(errors.StaleFencingToken):
                gateway.delete_snapshot()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert gateway.delete_snapshot() is True


def test_a_successor_resumes_from_the_exact_bytes(backend):
    first, second, data = Gateway(backend), Gateway(backend), bytes(range(256))
    assert (first.resolve(), first.load(), first.by_session()) == (
        {"state": "uninitialized"},
        None,
        None,
    )
    first.acquire()
    record = first.bind() | {"checkpoint_version": 7}
    first.save(7, data=data)
    expire()
    second.acquire()
    assert second.resolve() == {"state": "ready", "record": record}
    assert second.by_session() == {"record": record, "fencing_token": 2, "checkpoint_version": 7}
    assert second.load() == backend.load_session_snapshot("s").data == data


def test_a_superseded_runtime_changes_nothing_even_with_the_fence_that_it_read(backend):
    old, new, bystander = Gateway(backend).start(), Gateway(backend), Gateway(backend)
    expire()
    new.acquire()
    assert old.by_session()["fencing_token"] == bystander.by_session()["fencing_token"] == 2
    for gateway, token in [(old, 1), (old, 2), (bystander, 2)]:
        for write in (
            partial(gateway.save, 2, token),
            partial(gateway.bind, token, generation=1),
            partial(gateway.delete_record, token),
            gateway.delete_snapshot,
        ):
            with refused(errors.StaleFencingToken) as caught:
                write()
            assert classified_as(caught) == ["stale_fencing_token"]
    new.save(2, new.by_session()["fencing_token"], data=b"new")
    assert new.load() == b"new"


def test_a_runtime_may_register_with_the_fence_while_nobody_holds_the_identity(backend):
    Gateway(backend).start()
    expire()
    calls.acquire(backend, "a-neighbour")
    restarted = Gateway(backend)
    restarted.save(2, restarted.by_session()["fencing_token"], data=b"recovered")
    assert restarted.load() == b"recovered"


def test_the_conditional_delete_needs_the_current_revision(backend):
    gateway = Gateway(backend).start()
    with nothing_changes():
        assert gateway.delete_snapshot(REVISION[:-4]) is False
    assert [gateway.delete_snapshot(), gateway.delete_snapshot()] == [True, False]
    assert (gateway.load(), gateway.resolve()["state"]) == (None, "ready")


def test_the_conditional_delete_presents_the_token_of_the_sessions_own_identity(backend):
    Gateway(backend).start()
    neighbour = Gateway(backend, "b")
    assert neighbour.acquire()["fencing_token"] == 1
    with refused(errors.StaleFencingToken, presented=0):
        neighbour.delete_snapshot()


def test_the_provider_works_as_a_store_beside_another_lease_provider(backend):
    gateway = Gateway(backend)
    gateway.bind(15)
    gateway.save(token=gateway.by_session()["fencing_token"])
    assert gateway.delete_snapshot() is True


def test_a_failed_reset_is_undone_under_the_same_token(backend):
    gateway = Gateway(backend).start()
    gateway.bind(session_id="next", generation=1)
    gateway.save(session="next", generation=1)
    assert gateway.by_session() is None
    gateway.delete_record()
    record = gateway.bind(checkpoint_version=1)
    gateway.save(2)
    assert gateway.resolve()["record"] == record | {"checkpoint_version": 2}
    assert (gateway.load(), gateway.load("next")) == (b"state", None)


@pytest.mark.parametrize("identity", ["a", "-".join([*CLASSIFYING_WORDS, "StaleFencingToken"])])
def test_each_refusal_has_only_the_word_that_the_gateway_should_classify_it_by(backend, identity):
    gateway = Gateway(backend, identity).start()
    gateway.bind(generation=1)
    gateway.save(generation=1)
    for kind, write, words in [
        (errors.StaleFencingToken, lambda: gateway.save(2, token=0), ["stale_fencing_token"]),
        (errors.LeaseHeld, lambda: gateway.save(2, token=9), ["stale_fencing_token"]),
        (
            errors.StaleCheckpointVersion,
            lambda: gateway.save(generation=1),
            ["stale_checkpoint_version"],
        ),
        (errors.BindingMismatch, lambda: gateway.save(2, session="other"), ["not_found"]),
        (errors.StaleGeneration, gateway.bind, []),
        (errors.InvalidRequest, lambda: gateway.save(2**53), []),
    ]:
        with refused(kind) as caught:
            write()
        assert classified_as(caught) == words


def test_damaged_bytes_are_corruption(store):
    gateway = Gateway(store).start()
    SessionSnapshot.objects.update(revision="sha256:0")
    with pytest.raises(errors.Corruption) as caught:
        gateway.load()
    assert classified_as(caught) == ["corruption"]


def test_a_failed_lookup_never_looks_like_a_missing_record(store, connect, proxy):
    Gateway(store).start()
    stranger = TokenFactory(user=AccessGrantFactory(prefix="b").user).key
    wrong_url = connect(proxy.port)
    for client, kind in [
        (connect(proxy.port, stranger), errors.Forbidden),
        (connect(free_port(), retries=0), errors.Unavailable),
        (wrong_url, errors.NotFound),
    ]:
        gateway = Gateway(client)
        if client is wrong_url:
            proxy.on("", [answer(404, b'{"code": "not_found", "detail": "No route."}')] * 4)
        for ask in (gateway.by_session, gateway.load, gateway.resolve, gateway.delete_snapshot):
            with refused(kind) as caught:
                ask()
            assert classified_as(caught) == []


def test_the_error_text_says_when_the_outcome_is_unknown(connect, proxy):
    proxy.on("PUT", [drop_reply])
    with pytest.raises(errors.Unavailable, match=r"^unavailable: .*may have taken effect"):
        Gateway(connect(proxy.port)).bind()


def test_bad_options_are_refused_at_once(store):
    with pytest.raises(errors.InvalidRequest, match="ttl must be from"):
        MobKitProvider(store, ttl=0)
    with pytest.raises(errors.InvalidRequest, match="backend must be"):
        MobKitProvider("continuity.sqlite3")


ODD_IDS = [
    ("team:" + "é" * 320, "team:" + "r" * 320, "s" * 320),
    ("team:" + "a" * 250, "rt:team:" + "a" * 250 + ":0", "fits"),
    ("team:\0\x1b", "..", "a/b c"),
]


@pytest.mark.parametrize(("identity", "runtime_id", "session"), ODD_IDS, ids=range(len(ODD_IDS)))
def test_every_call_takes_long_and_odd_ids_under_a_grant_on_their_start(
    connect, port_of, identity, runtime_id, session
):
    user = AccessGrantFactory(prefix="team:", level="write").user
    client = connect(port_of("gunicorn"), TokenFactory(user=user).key)
    old, new = Gateway(client, identity), Gateway(client, identity)
    grant = old.acquire("mob\n" * 100)
    assert grant["identity"] == new.acquire()["identity"] == identity
    assert old.call("renew_leases", grants=[grant]) == {identity: grant | {"result": "renewed"}}
    record = old.bind(agent_runtime_id=runtime_id, session_id=session) | {"checkpoint_version": 1}
    old.save(session=session)
    old.call("release_leases", grants=[grant])
    assert new.acquire()["fencing_token"] == 2
    with refused(errors.StaleFencingToken):
        old.bind(agent_runtime_id=runtime_id + "1", session_id=session + "1", generation=1)
    assert new.resolve()["record"] == new.by_session(session)["record"] == record
    assert (new.load(session), new.delete_snapshot(session=session)) == (b"state", True)
    rebound = new.bind(2, agent_runtime_id=runtime_id + "1", session_id=session + "1", generation=1)
    assert (new.resolve()["record"], new.by_session(session)) == (rebound, None)
    new.delete_record(2)
    assert new.resolve() == {"state": "uninitialized"}


def test_ids_that_fit_are_their_own_keys_and_no_two_ids_share_one():
    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    fitting = ["a%2Fb", "%%", "支援", "x" * 255]
    assert list(map(mobkit_ids.key_for, fitting)) == fitting
    long = mobkit_ids.key_for("x" * 256)
    assert long == f"{'x' * 180}%%id:{digest('x' * 256)}"
    note = mobkit_ids.note_identity(RecordFactory(identity=long, agent_runtime_id="r"))
    assert note == f"{long}%%ids:{digest(f'{long}/r/s')}"
    ids = [*fitting, "x" * 256, "x" * 257, long, note, "", ".", "\0", "\1"]
    assert len({validation.key(mobkit_ids.key_for(each), "key") for each in ids}) == len(ids)


def test_a_lost_note_breaks_only_its_own_agent_and_the_next_write_repairs_it(store):
    Gateway(store).start()
    long = Gateway(store, "x" * 320)
    record = long.bind(session_id="other")
    (note,) = (each for each in store.list_records() if "%%ids:" in each.identity)
    store.delete_continuity_record(note.identity, fencing_token=note.fence)
    found = long.call("resolve_many", identities=["a", long.identity])
    assert [each["state"] for each in found.values()] == ["ready", "broken"]
    with pytest.raises(errors.Corruption, match=note.identity):
        long.by_session("other")
    long.bind(**{name: record[name] for name in ("session_id", "agent_runtime_id")})
    assert long.resolve()["record"] == record


def test_long_and_odd_ids_come_back_from_an_import(store, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as file:
        fill(file)
        with file:
            for each in ODD_IDS:
                file.execute("INSERT INTO continuity_records VALUES (?, ?, ?, 0, 1, 4)", each)
                file.execute("INSERT INTO session_snapshots VALUES (?3, ?1, 0, 1, 4, x'07')", each)
    run("import", tmp_path / "db")
    assert "Imported 0 identities" in run("import", tmp_path / "db").out
    run("verify")
    for identity, runtime_id, session in ODD_IDS:
        gateway = Gateway(store, identity)
        record = gateway.by_session(session)["record"]
        assert (record["identity"], record["agent_runtime_id"]) == (identity, runtime_id)
        assert (gateway.load(session), gateway.acquire()["fencing_token"]) == (b"\7", 5)
        assert gateway.bind(5, **{each: record[each] for each in record if each != "identity"})
        assert gateway.resolve()["record"] == record


@pytest.mark.parametrize("by", ["erase", "admin"])
@pytest.mark.parametrize("start", ["x" * 230, "x" * 320], ids=["valid", "hashed"])
def test_an_erase_removes_the_agents_notes_and_keeps_those_of_a_similar_name(store, start, by):
    erased, kept = Gateway(store, f"{start}1"), Gateway(store, f"{start}2")
    for gateway, session in ((erased, "1"), (erased, "2"), (kept, "3")):
        record = gateway.bind(session_id=session * 300)
    key = mobkit_ids.key_for(erased.identity)
    if by == "erase":
        store.erase(key)
    else:
        backend_of(store).run(interventions.Delete(key, calls.as_an_operator_sees(key)))
    assert SessionSnapshot.objects.count() == 1
    assert kept.resolve()["record"] == record


def test_a_write_with_a_borrowed_token_is_recorded_as_refused(backend):
    old = Gateway(backend).start()
    expire()
    Gateway(backend).acquire()
    with pytest.raises(errors.StaleFencingToken):
        old.save(2, old.by_session()["fencing_token"])
    assert [each.fencing_token for each in backend.list_events(kind="write_refused")] == [1]
