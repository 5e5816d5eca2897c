"""Messages are encrypted, verified, exported and deleted with their identity."""

import sqlite3
from contextlib import closing

import pytest

from continuity import testing
from continuity.db.transactions import Database
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import Fence, MessagePart
from continuity.protocol.calls import backend_of
from continuity.store.maintenance import interventions
from continuity.store.messages import ending
from tests.support.databases import delete_all_rows
from tests.support.inbox import claim, send, state_of, states
from tests.support.stored import KEY, OTHER_KEY, damage, run

pytestmark = pytest.mark.by_database


@pytest.fixture
def paid(local, store, configure):
    """An inbox with messages in every state. Yields the keys of the steps that have run."""

    @local.handler("a", attempts=2)
    def handle(turn):
        turn.step("pay", lambda key: keys.append(key) or "secret receipt")
        taken = turn.take_more(1)
        assert turn.message.data != b"secret bad" or turn.message.attempts == 2, "secret error"
        turn.save((turn.load() or b"") + b"".join(m.data[6:] for m in (turn.message, *taken)))
        return b"secret result"

    keys = []
    configure(ENCRYPTION_KEYS=[KEY])
    for name in ("done", "too", "bad", "taken", "next", "cancelled"):
        local.send("a", f"secret {name}".encode(), message_id=name)
    local.cancel("a", "cancelled")
    local.send("a", b"secret timer", message_id="timer", delay=3600)
    send(local, "secret", identity="only-sent-to")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ending, "FIRST_BACKOFF_MS", 300_000)
        local.drain()
    return keys


def everything(inbox):
    return [inbox.get(each.identity, each.message_id) for each in inbox.list_messages()]


def test_every_part_is_encrypted_and_can_be_moved_to_another_key(local, paid, configure):
    before = everything(local)
    payloads = [bytes(each) for each in MessagePart.objects.values_list("payload", flat=True)]
    assert len(payloads) == 22
    assert not [each for each in payloads if b"secret" in each]
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    with pytest.raises(EncryptionKeyMissing):
        local.get("a", "done")
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    run("reencrypt")
    configure(ENCRYPTION_KEYS=[OTHER_KEY], ENCRYPTION_REQUIRED=True)
    assert everything(local) == before
    assert "Checked 2 identities" in run("verify").out


@pytest.mark.parametrize("slot", ["data", "result", "error", "step:", "more:"])
def test_verify_and_export_name_a_damaged_part(paid, slot, tmp_path):
    damage(MessagePart, pk=MessagePart.objects.filter(slot__startswith=slot).first().pk)
    assert "of message '" in run("verify", fails=True).err
    assert "of message '" in run("export", tmp_path / "file", fails=True).err


def test_a_part_that_is_missing_or_from_another_message_is_corruption(local, paid):
    first, second = MessagePart.objects.filter(slot="data").order_by("pk").defer(None)[:2]
    MessagePart.objects.filter(pk=first.pk).update(payload=second.payload)
    MessagePart.objects.filter(slot="result").delete()
    for message_id, problem in (("done", "belongs elsewhere"), ("too", "result .* is missing")):
        with pytest.raises(Corruption, match=problem):
            local.get("a", message_id)
    assert "found 3 problems" in run("verify", fails=True).err


def test_an_export_carries_the_messages_and_their_turns_go_on(local, store, paid, tmp_path):
    before = everything(local)
    assert not Fence.objects.filter(pk="only-sent-to")
    run("export", tmp_path / "file")
    delete_all_rows()
    assert "Imported 2 identities" in run("import", tmp_path / "file").out
    assert "Imported 0 identities" in run("import", tmp_path / "file").out
    assert (everything(local), local.drain()) == (before, 0)
    local.send("a", b"secret new", message_id="new")
    testing.make_due("a")
    local.drain()
    assert (state_of(store), len(paid)) == (b" done too bad taken next new timer", 4)
    run("verify")


def test_a_running_message_runs_again_after_an_import(local, store, tmp_path):
    local.handler("")(lambda turn: b"%d" % turn.message.attempts)
    send(local, "m")
    claim(store)
    run("export", tmp_path / "file")
    delete_all_rows()
    run("import", tmp_path / "file")
    assert (local.drain(), local.get("a", "m").result) == (1, b"2")


def test_an_import_overwrites_no_message(local, tmp_path):
    send(local, "exported")
    run("export", tmp_path / "file")
    delete_all_rows()
    send(local, "newer")
    assert "has other data" in run("import", tmp_path / "file", fails=True).err
    assert states(local) == {"newer": "waiting"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("DROP TABLE message_parts", "has no table message_parts"),
        ("UPDATE messages SET state = 'running'", "state must not be running"),
        ("UPDATE messages SET due_at = 'soon'", "due_at must be an integer"),
        ("UPDATE messages SET message_id = 'same'", "more than once"),
        ("UPDATE messages SET lane = 0", "does not fit its place"),
        ("DELETE FROM messages WHERE message_id = 'bad'", "The turn that took message 'taken'"),
        ("UPDATE message_parts SET slot = 'x' WHERE slot = 'error'", "slot must match"),
        ("UPDATE message_parts SET payload = zeroblob(1048582)", "may have 1048576 bytes"),
        ("UPDATE message_parts SET payload = 7", "is missing"),
    ],
)
def test_a_file_with_bad_messages_is_refused_whole(local, paid, tmp_path, change, cause):
    run("export", tmp_path / "file", "--decrypt")
    delete_all_rows()
    with closing(sqlite3.connect(tmp_path / "file")) as file, file:
        file.execute(change)
    assert cause in run("import", tmp_path / "file", fails=True).err
    assert everything(local) == []


def test_the_admins_delete_removes_the_messages(local, store, paid):
    seen = Database("default").read(lambda txn: interventions.state_of(txn, "a"))
    backend_of(store).run(interventions.Delete("a", seen))
    assert [each.identity for each in everything(local)] == ["only-sent-to"]
    assert (MessagePart.objects.count(), local.drain()) == (1, 0)
    run("verify")
