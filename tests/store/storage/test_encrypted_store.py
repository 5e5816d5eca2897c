"""A store that is encrypted takes content only from a process that has one of its keys."""

import json

import pytest
from django.core.checks import run_checks
from django.db import transaction

from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.inbox import Inbox
from continuity.models import Encryption, MessagePart, SessionSnapshot
from continuity.store import ContinuityStore
from continuity.store.maintenance import rotation
from continuity.store.messages import parts
from continuity.store.storage import codec, encryption
from tests.contrib.graphs import is_empty, long_chat
from tests.factories import UserFactory
from tests.support.admin import open_confirmation, page_url
from tests.support.calls import bind, delete_snapshot, nothing_changes, save
from tests.support.concurrency import eventually, in_background
from tests.support.databases import database_url
from tests.support.servers import run_python
from tests.support.stored import KEY, OTHER_KEY, all_payloads, converse, run, wipe

pytestmark = pytest.mark.by_database

STRANGERS = pytest.mark.parametrize("keys", [None, [OTHER_KEY]], ids=["no key", "another key"])


@pytest.fixture
def inbox(store):
    return Inbox(store)


@pytest.fixture
def encrypted(store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    return save(store)


def refusal():
    return pytest.raises(EncryptionKeyMissing, match="The store is encrypted with the key 03f5")


def save_new(store, name="new"):
    return save(store, identity=name, session=name, data=b"secret")


def is_forgery_refused(store):
    """Replaces a snapshot by a plain one with the same bytes."""
    saved = save_new(store, "forged")
    (plain,) = codec.encode(b"secret")
    SessionSnapshot.objects.filter(pk="forged").update(payload=plain)
    try:
        return store.load_session_snapshot("forged").data != b"secret"
    except Corruption:
        return True
    finally:
        delete_snapshot(store, saved.revision, session="forged")


@STRANGERS
def test_nothing_is_written_without_the_stores_key(store, inbox, encrypted, configure, keys):
    configure(ENCRYPTION_KEYS=keys)
    with nothing_changes():
        with refusal():
            save_new(store)
        with refusal():
            inbox.send("new", b"secret")
        with refusal(), transaction.atomic():
            inbox.send("new", b"secret")
    with refusal():
        long_chat(1)
    assert is_empty()
    assert not MessagePart.objects.exists()


@pytest.mark.parametrize("content", ["snapshot", "message", "thread"])
def test_nothing_is_imported_without_the_key(store, inbox, configure, tmp_path, content):
    writes = {"snapshot": lambda: save_new(store), "message": lambda: inbox.send("new", b"secret")}
    writes.get(content, lambda: long_chat(1))()
    run("export", tmp_path / "file")
    for each in rotation.tables():
        each.model.objects.all().delete()
    store.erase("new")
    wipe()
    configure(ENCRYPTION_KEYS=[KEY])
    save(store)
    configure(ENCRYPTION_KEYS=None)
    assert "The store is encrypted" in run("import", tmp_path / "file", fails=True).err
    assert sum(each.model.objects.count() for each in rotation.tables()) == 1


def test_a_server_that_was_running_without_keys_is_refused_from_then_on(
    store, inbox, configure, connect, port_of
):
    client = connect(port_of("gunicorn"))
    save_new(client, "before")
    Inbox(client).send("before", b"plain", message_id="m")
    configure(ENCRYPTION_KEYS=[KEY])
    save(store)
    for call in (lambda: save_new(client), lambda: Inbox(client).send("new", b"secret")):
        with refusal():
            call()
    assert store.load_session_snapshot("before").data == b"secret"
    assert inbox.get("before", "m").data == b"plain"


def test_the_admin_restores_no_plain_version_without_the_key(client, store, configure):
    bind(store)
    converse(store, 2)
    configure(ENCRYPTION_KEYS=[KEY])
    save_new(store)
    configure(ENCRYPTION_KEYS=None)
    client.force_login(UserFactory(superuser=True))
    _, confirm = open_confirmation(client, page_url("restore", session="s", entry=1))
    with nothing_changes():
        assert "The store is encrypted" in confirm()


@pytest.mark.slow
def test_each_database_has_its_own_record(encrypted, tmp_path):
    code = (
        "from django.core.management import call_command\n"
        "from continuity.store import ContinuityStore\n"
        "from tests.support.calls import save\n"
        "call_command('migrate', 'continuity', verbosity=0)\n"
        "call_command('check', databases=['default', 'other'])\n"
        "for alias in ('default', 'other'):\n"
        "    print(save(ContinuityStore(using=alias), identity='b', session='b').session_id)"
    )
    plain = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "db"), "OPTIONS": {}}
    done = run_python(
        *("manage.py", "shell", "--no-imports", "-c", code),
        check=False,
        DJANGO_SETTINGS_MODULE="tests.management.other_aliases",
        DATABASE_URL=database_url(),
        TEST_ALIASES=json.dumps({"default": plain}),
    )
    assert done.stdout.split() == ["b"]
    assert done.stderr.count("continuity.W010") == 1
    assert "In the database 'other': The store is encrypted" in done.stderr
    assert "EncryptionKeyMissing: The store is encrypted" in done.stderr


def test_deleting_needs_no_key(store, inbox, encrypted, configure):
    bind(store, identity="b", session_id="b")
    save_new(store, "b")
    inbox.send("c", b"secret", message_id="m")
    configure(ENCRYPTION_KEYS=None)
    assert delete_snapshot(store, encrypted.revision)
    store.delete_continuity_record("b", fencing_token=1)
    assert inbox.cancel("c", "m")
    assert store.erase("c")
    assert (all_payloads(), MessagePart.objects.count()) == ([], 0)
    with refusal():
        save_new(store)


@STRANGERS
def test_a_worker_without_the_key_uses_up_no_attempt(inbox, configure, keys):
    inbox.handler("a", attempts=1)(lambda turn: b"result")
    configure(ENCRYPTION_KEYS=[KEY])
    sent = inbox.send("a", b"secret", message_id="m")
    configure(ENCRYPTION_KEYS=keys)
    with refusal():
        inbox.drain()
    configure(ENCRYPTION_KEYS=[KEY])
    assert inbox.get("a", "m") == sent
    assert inbox.drain() == 1


def test_a_worker_says_that_it_lacks_the_key_and_goes_on_once_it_has_it(inbox, configure, caplog):
    inbox.handler("a", attempts=1)(lambda turn: b"result")
    configure(ENCRYPTION_KEYS=[KEY])
    inbox.send("a", b"secret", message_id="m")
    configure(ENCRYPTION_KEYS=None)
    with in_background(inbox.run):
        try:
            eventually(lambda: "The store is encrypted" in caplog.text)
            configure(ENCRYPTION_KEYS=[KEY])
            eventually(lambda: inbox.get("a", "m").result == b"result")
        finally:
            inbox.stop()


@pytest.mark.parametrize("writing", ["step", "result", "error"])
def test_a_keyless_turn_is_handed_back_if_the_store_becomes_encrypted(
    store, inbox, configure, writing
):
    @inbox.handler("job", attempts=1)
    def handle(turn):
        configure(ENCRYPTION_KEYS=[KEY])
        save(store)
        configure(ENCRYPTION_KEYS=None)
        if writing == "step":
            turn.step("pay", lambda key: "secret")
        assert writing != "error", "secret"
        return b"secret"

    sent = inbox.send("job", b"plain", message_id="m")
    with refusal():
        inbox.drain()
    assert inbox.get("job", "m") == sent
    assert list(MessagePart.objects.values_list("slot", flat=True)) == ["data"]


def test_plain_rows_load_until_reencrypting_has_left_none(store, inbox, configure):
    save(store)
    configure(ENCRYPTION_KEYS=[KEY])
    assert not is_forgery_refused(store)
    run("reencrypt", "--dry-run")
    assert store.load_session_snapshot("s").data == b"state"
    run("reencrypt")
    assert is_forgery_refused(store)


@pytest.mark.parametrize("first", ["send", "thread", "in a transaction", "reencrypt"])
def test_a_new_store_refuses_plain_rows_from_its_first_write(store, inbox, configure, first):
    configure(ENCRYPTION_KEYS=[KEY])
    {
        "send": lambda: inbox.send("a", b"secret"),
        "thread": lambda: long_chat(1),
        "in a transaction": transaction.atomic(lambda: save(store)),
        "reencrypt": lambda: run("reencrypt"),
    }[first]()
    assert Encryption.objects.get().plain_rows == "refused"


@pytest.mark.parametrize("content", ["message", "thread"])
def test_any_plain_row_makes_a_store_not_new(store, inbox, configure, content):
    long_chat(1) if content == "thread" else inbox.send("a", b"plain")
    configure(ENCRYPTION_KEYS=[KEY])
    save(store)
    run("verify")


def test_every_table_with_payloads_is_searched_for_plain_rows():
    tables = {each.model._meta.db_table for each in rotation.tables()}
    assert set(encryption.PAYLOAD_TABLES) == tables


@pytest.mark.parametrize("keys", [None, [KEY]])
def test_a_plain_message_or_snapshot_is_refused_by_any_reader(store, inbox, configure, keys):
    configure(ENCRYPTION_KEYS=[KEY])
    inbox.send("a", b"secret", message_id="m")
    save(store)
    MessagePart.objects.update(payload=parts.encode(b"forged"))
    SessionSnapshot.objects.update(payload=next(codec.encode(b"state")))
    configure(ENCRYPTION_KEYS=keys)
    for read in (lambda: inbox.get("a", "m"), lambda: store.load_session_snapshot("s")):
        with pytest.raises(Corruption, match="is not encrypted"):
            read()


def test_a_first_write_that_is_rolled_back_leaves_the_store_plain(store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    with transaction.atomic():
        save(store)
        transaction.set_rollback(True)
    configure(ENCRYPTION_KEYS=None)
    save(store)
    assert store.load_session_snapshot("s").data == b"state"


def test_a_new_store_refuses_plain_rows_inside_a_django_test_case(db, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    assert is_forgery_refused(ContinuityStore())


def test_each_step_of_a_rotation_works_beside_the_one_before(store, encrypted, configure):
    def write_with(*deployed):
        for keys in deployed:
            configure(ENCRYPTION_KEYS=keys)
            save_new(store, f"agent:{len(all_payloads())}")

    write_with([KEY, OTHER_KEY], [KEY])
    write_with([OTHER_KEY, KEY], [KEY, OTHER_KEY], [OTHER_KEY, KEY])
    run("reencrypt")
    write_with([OTHER_KEY], [OTHER_KEY, KEY], [OTHER_KEY])
    run("verify")
    with pytest.raises(EncryptionKeyMissing, match="only other keys"):
        write_with([KEY])


def test_an_unrelated_key_takes_over_only_once_nothing_is_encrypted(store, configure):
    save_new(store, "plain")
    configure(ENCRYPTION_KEYS=[KEY])
    save(store)
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    with nothing_changes():
        assert "only other keys" in run("reencrypt", fails=True).err
    store.erase("a")
    assert "Rewrote 1 row" in run("reencrypt").out
    save_new(store)


@STRANGERS
def test_the_check_warns_a_process_that_could_not_write(encrypted, configure, keys):
    def warned():
        found = run_checks(tags=["database"], databases=["default"])
        return "continuity.W010" in {each.id for each in found}

    assert not warned()
    configure(ENCRYPTION_KEYS=keys)
    assert warned()
