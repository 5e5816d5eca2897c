"""Across an export and an import, whole or by prefix, an asker gets each reply exactly once."""

import pytest

from continuity.inbox import Inbox
from continuity.models import AwaitedReply, InboxMessage, Mailbox, MessagePart
from continuity.store.maintenance import importing
from tests.support.asking import answer, ask, replies_to
from tests.support.databases import delete_all_rows
from tests.support.inbox import claim, send
from tests.support.stored import KEY, OTHER_KEY, damage, edit_file, run

DONE = "w", "job", "done", b"secret from w"
CANCELLED = "w", "job", "cancelled", b""


@pytest.fixture
def export(tmp_path):
    def export(prefix=""):
        run("export", path := tmp_path / f"export {prefix}", "--prefix", prefix)
        return path

    return export


def import_anew(*paths):
    delete_all_rows()
    for path in paths:
        run("import", path)
    for path in paths:
        assert "Imported 0 identities" in run("import", path).out
    run("verify")


@pytest.mark.by_database
@pytest.mark.parametrize("asker", ["boss", "z"], ids=["asker first", "asker last"])
def test_sent_and_awaited_replies_come_once_under_a_new_key(store, configure, export, asker):
    configure(ENCRYPTION_KEYS=[KEY])
    ask(store, "early", "early-bad", "running", "waiting", asker=asker)
    answer(store, "early")
    claim(store, prefix="running")
    before, path = list(Inbox(store).list_messages(identity=asker)), export()
    assert b"secret" not in path.read_bytes()
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    import_anew(path)
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    assert list(Inbox(store).list_messages(identity=asker)) == before
    assert "secret error" in before[2].in_reply_to.error
    send(Inbox(store), "new", identity=asker)
    assert (answer(store, "running"), answer(store, "waiting")) == (1, 1)
    assert replies_to(store, asker) == [
        ("early", "job", "done", b"secret from early"),
        ("early-bad", "job", "failed", b""),
        ("running", "job", "done", b"secret from running"),
        ("waiting", "job", "done", b"secret from waiting"),
    ]
    numbers = InboxMessage.objects.filter(identity=asker).values_list("number", flat=True)
    assert sorted(numbers) == [1, 2, 3, 4, 5, 6]
    assert answer(store, asker) == 5
    run("verify")


def test_an_identity_that_has_only_an_awaited_reply_is_carried(store, export):
    ask(store, "w")
    for model in (MessagePart, InboxMessage):
        model.objects.filter(identity="boss").delete()
    import_anew(export())
    answer(store, "w")
    assert replies_to(store) == [DONE]


def test_an_identity_that_asked_itself_is_carried(store, export):
    inbox = Inbox(store)
    inbox.handler("w")(
        lambda turn: turn.send("w", b"", message_id="job", delay=600, reply=True) and None
    )
    send(inbox, "start", identity="w")
    inbox.drain()
    import_anew(export())
    inbox.cancel("w", "job")
    assert replies_to(store, "w") == [CANCELLED]


def test_an_export_warns_of_the_replies_that_its_prefix_splits(store, tmp_path):
    ask(store, "w1", "w2")
    ask(store, "t:w", asker="t:boss")
    warnings = {
        prefix: run("export", tmp_path / f"{prefix}.db", "--prefix", prefix).err
        for prefix in ("boss", "w1", "t:", "")
    }
    assert "await the end of 2 messages outside the prefix" in warnings["boss"]
    assert "outside the prefix await the end of 1 message in it" in warnings["w1"]
    assert (warnings["t:"], warnings[""]) == ("", "")


def test_an_asker_is_refused_until_the_asked_message_is_imported(store, export):
    ask(store, "w")
    asker, asked = export("boss"), export("w")
    delete_all_rows()
    refusal = run("import", asker, fails=True).err
    assert "'boss' awaits the reply to message 'job' of 'w', which is in neither" in refusal
    assert "--cancel-missing" in refusal
    assert not Mailbox.objects.exists()
    import_anew(asked, asker)
    assert replies_to(store) == []
    answer(store, "w")
    assert replies_to(store) == [DONE]


def test_with_cancel_missing_the_asker_hears_once_that_the_message_was_cancelled(store, export):
    ask(store, "w")
    asker, asked = export("boss"), export("w")
    delete_all_rows()
    assert "in neither" in run("import", asker, "--cancel-missing", "--dry-run").err
    assert not Mailbox.objects.exists()
    run("import", asker, "--cancel-missing")
    assert "Imported 0 identities" in run("import", asker).out
    run("import", asked)
    assert (answer(store, "w"), replies_to(store)) == (1, [CANCELLED])
    assert answer(store, "boss") == 1
    run("verify")


def test_an_asked_message_runs_without_its_asker(store, export):
    ask(store, "w")
    import_anew(export("w"))
    assert answer(store, "w") == 1
    assert [each.identity for each in Mailbox.objects.all()] == ["w"]


@pytest.mark.by_database
@pytest.mark.parametrize(
    ("asked", "reply"), [("w", DONE), ("w-bad", ("w-bad", "job", "failed", b""))]
)
def test_an_import_replies_for_a_message_that_has_ended_since(store, export, asked, reply):
    ask(store, asked)
    asker = export("boss")
    answer(store, "w")
    import_anew(export("w"), asker)
    assert (replies_to(store), answer(store, "boss")) == ([reply], 1)


def test_an_asker_that_has_its_reply_gets_none_when_the_message_runs_again(store, export):
    ask(store, "w")
    asked = export("w")
    answer(store, "w")
    import_anew(export("boss"), asked)
    assert (answer(store, "w"), replies_to(store)) == (1, [DONE])


def test_a_message_that_was_exported_before_the_ask_learns_of_its_asker(store, export):
    Inbox(store).send("w", b"w", message_id="job")
    asked = export("w")
    ask(store, "w")
    import_anew(asked, export("boss"))
    assert (answer(store, "w"), replies_to(store)) == (1, [DONE])


def test_an_unreadable_result_refuses_the_import_of_its_asker(store, export):
    ask(store, "w")
    asker = export("boss")
    answer(store, "w")
    import_anew(export("w"))
    damage(MessagePart, slot="result")
    refusal = run("import", asker, fails=True).err
    assert "The result of message 'job'" in refusal
    assert "nothing was imported" in refusal


@pytest.mark.parametrize("step", ["write", "attach_asks", "start_messages"])
def test_a_second_run_finishes_an_import_that_stopped(store, export, monkeypatch, step):
    def stop(transaction, *arguments, **options):
        if step == "write" and options["new"].identity == "boss":
            return real(transaction, **options)
        raise importing.Conflict("Stopped.")

    ask(store, "w", "x")
    path, real = export(), getattr(importing, step)
    edit_file(path, "DELETE FROM messages WHERE identity = 'x'")
    edit_file(path, "DELETE FROM message_parts WHERE identity = 'x'")
    delete_all_rows()
    with monkeypatch.context() as patch:
        patch.setattr(importing, step, stop)
        run("import", path, "--cancel-missing", fails=True)
    assert answer(store, "") == 0
    run("import", path, "--cancel-missing")
    assert answer(store, "w") == 1
    assert replies_to(store) == [DONE, ("x", "job", "cancelled", b"")]
    run("verify")


def test_an_awaited_reply_that_the_file_lacks_is_a_conflict(store, export):
    ask(store, "w")
    edit_file(path := export(), "DELETE FROM awaited_replies")
    assert "'boss': The store has other data" in run("import", path, fails=True).err


def test_allowing_damage_leaves_out_a_reply_whose_message_is_missing(store, tmp_path):
    ask(store, "w")
    for model in (MessagePart, InboxMessage):
        model.objects.filter(identity="w").delete()
    assert "message that is missing" in run("export", tmp_path / "file", fails=True).err
    run("export", tmp_path / "file", "--allow-damage")
    import_anew(tmp_path / "file")
    assert not AwaitedReply.objects.exists()


def test_a_reply_with_the_longest_error_fits_a_small_message_limit(store, configure, export):
    def fail(turn):
        raise ValueError("\x01" * 5000)

    configure(MAX_MESSAGE_BYTES=100)
    ask(store, "w")
    inbox = Inbox(store)
    inbox.handler("w", attempts=1)(fail)
    inbox.drain()
    import_anew(export())
    assert replies_to(store) == [("w", "job", "failed", b"")]


def test_a_file_with_bad_awaited_replies_is_refused_whole(store, export, tmp_path):
    ask(store, "early", "w1", "w2")
    answer(store, "early")
    good = export().read_bytes()
    delete_all_rows()
    update = "UPDATE awaited_replies SET"
    early = "(SELECT id FROM messages WHERE identity = 'early')"
    for change, cause in {
        "DROP TABLE awaited_replies": "has no table awaited_replies",
        f"{update} identity = 'nobody'": "'nobody' is in awaited_replies, but has no fence",
        f"{update} number = 0": "number must be",
        f"{update} number = 1 WHERE number = 3": "1, which is reserved for a reply, is in use",
        f"{update} number = 9": "9, which is reserved for a reply, is in use",
        f"{update} message = upper(message) || 'x'": "message must match",
        f"{update} message = {early} WHERE number = 3": "but has it already",
        f"{update} asked_identity = NULL": "asked_identity must be",
        f"{update} asked_identity = 'early'": "in neither the file nor the store",
        f"{update} asked_message_id = 'a/b'": "asked_message_id must",
        "UPDATE messages SET askers = -1": "askers must be",
        "UPDATE messages SET askers = 2147483647": "askers must be",
        "UPDATE message_parts SET payload = (SELECT payload FROM message_parts "
        "WHERE slot = 'result') WHERE slot = 'reply'": "is not in the format of its slot",
    }.items():
        (path := tmp_path / "bad").write_bytes(good)
        edit_file(path, change)
        assert cause in run("import", path, fails=True).err, change
        assert not Mailbox.objects.exists(), change
