"""list_attempts(): the outcome of each attempt, and which attempts are kept."""

import sqlite3
from contextlib import closing
from dataclasses import astuple
from datetime import timedelta

import pytest
from django.db.models import F

from continuity import testing
from continuity.db.transactions import Database
from continuity.errors import Corruption, EncryptionKeyMissing, InvalidRequest
from continuity.inbox import Fail, RetryLater
from continuity.models import Fence, InboxMessage, MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import HandedBack
from continuity.store.messages import attempt_parts, attempts, parts, turns
from tests.factories import AccessGrantFactory
from tests.support.admin import page_url, text_of
from tests.support.ageing import DAY, let_pass
from tests.support.api import Caller
from tests.support.databases import delete_all_rows, queries_of
from tests.support.inbox import append, attempt_twice, claim, ending, fail, in_attempts, send
from tests.support.stored import KEY, OTHER_KEY, damage, run

pytestmark = pytest.mark.by_database


def outcomes(inbox, message_id="m"):
    return [each.outcome for each in inbox.list_attempts("a", message_id)]


def hand_back(backend, token):
    return backend_of(backend).run(ending(HandedBack(), token=token))


def pay(turn):
    return turn.step("secret pay", str)


def test_each_attempt_is_listed_with_its_outcome_and_times(inbox, backend, store):
    @inbox.handler("a")
    def handle(turn):
        while_running.append(inbox.list_attempts("a", "m")[-1])
        return programs.pop(0)(turn)

    def postpone(turn):
        raise RetryLater(after=3600)

    programs, while_running = [fail, postpone, append], []
    [sent] = send(inbox, "m")
    assert inbox.list_attempts("a", "m") == []
    hand_back(backend, claim(backend, "stops").turns[0].grant.fencing_token)
    claim(backend, "dies")
    testing.take_over("a")
    while programs:
        testing.make_due("a")
        inbox.drain()
    listed = inbox.list_attempts("a", "m")
    assert outcomes(inbox) == ["handed_back", "lost", "error", "postponed", "done"]
    assert [each.holder for each in listed[:2]] == ["stops", "dies"]
    assert [each.error for each in listed[2:]] == ["ValueError: boom", None, None]
    [saved] = store.list_history(store.load_current("a").session_id)
    assert [each.entry for each in listed] == [None] * 4 + [saved.entry]
    times = [sent.sent_at, *(at for each in listed for at in (each.started_at, each.ended_at))]
    assert times == sorted(times)
    assert list(map(astuple, while_running)) == [
        (each.holder, each.started_at, None, "running", None, None, []) for each in listed[2:]
    ]


def test_a_turn_that_commits_at_once_stores_no_part_about_its_attempt(local):
    local.handler("a")(lambda turn: None)
    send(local, "m")
    local.drain()
    [attempt] = local.list_attempts("a", "m")
    assert (attempt.outcome, attempt.entry) == ("done", None)
    assert [each.slot for each in MessagePart.objects.all()] == ["data"]


def test_an_unknown_message_has_no_attempts_and_a_bad_id_is_refused(inbox):
    assert inbox.list_attempts("a", "unknown") == []
    with pytest.raises(InvalidRequest, match="message_id"):
        inbox.list_attempts("a", "a/b")


def expire_lease():
    Fence.objects.update(expires_at=F("expires_at") - DAY // timedelta(milliseconds=1))


@pytest.mark.parametrize(
    "lose", [expire_lease, lambda: testing.take_over("a")], ids=["ttl", "fence"]
)
def test_an_attempt_without_a_live_lease_is_lost_before_any_claim(local, store, lose):
    send(local, "m")
    claim(store)
    assert outcomes(local) == ["running"]
    lose()
    assert outcomes(local) == ["lost"]


def test_an_attempt_is_lost_while_a_hold_has_its_identity(local, store):
    send(local, "m")
    claim(store)
    expire_lease()
    with store.hold("a"):
        assert outcomes(local) == ["lost"]


def test_a_turn_that_ends_during_the_read_is_not_listed_as_lost(local, store, monkeypatch):
    def after_the_commit(*arguments):
        InboxMessage.objects.update(state="done")
        Fence.objects.update(expires_at=None)
        return has_live_lease(*arguments)

    has_live_lease = turns.has_live_lease
    monkeypatch.setattr(turns, "has_live_lease", after_the_commit)
    send(local, "m")
    claim(store)
    assert outcomes(local) == ["running"]


def test_a_message_that_fails_by_dying_lists_its_last_attempt_as_lost(local, store):
    send(local, "m")
    claim(store, attempts=1)
    expire_lease()
    claim(store, "next", attempts=1)
    [attempt] = local.list_attempts("a", "m")
    assert (local.get("a", "m").state, attempt.outcome) == ("failed", "lost")
    assert attempt.ended_at >= attempt.started_at


def test_retry_and_cancel_keep_the_attempts(local):
    @local.handler("a")
    def handle(turn):
        raise Fail("never")

    send(local, "m")
    local.drain()
    local.retry("a", "m")
    local.drain()
    assert local.cancel("a", "m")
    listed = local.list_attempts("a", "m")
    assert [(each.outcome, each.error) for each in listed] == [("error", "never")] * 2


def test_a_taken_message_lists_the_attempts_of_the_turn_that_took_it(inbox):
    def take(count):
        return lambda turn: [turn.take_more(1) for _ in range(count)]

    in_attempts(inbox, take(2), take(1), more=["kept", "put-back"])
    assert outcomes(inbox) == ["error", "done"]
    assert inbox.list_attempts("a", "kept") == inbox.list_attempts("a", "m")
    assert inbox.list_attempts("a", "put-back")[0].started_at >= (
        inbox.list_attempts("a", "m")[-1].ended_at
    )


def test_a_message_that_succeeds_at_its_third_attempt_has_the_last_failures_error(
    inbox, local, tmp_path
):
    @inbox.handler("a")
    def handle(turn):
        if turn.message.attempts < 3:
            raise ValueError(turn.message.attempts)

    def seen(through):
        found = through.get("a", "m"), *through.list_messages()
        return [(each.state, each.error) for each in found]

    send(inbox, "m")
    attempt_twice(inbox)
    attempt_twice(inbox)
    assert seen(inbox) == [("done", "ValueError: 2")] * 2
    run("export", tmp_path / "file")
    delete_all_rows()
    run("import", tmp_path / "file")
    assert seen(local) == [("done", "ValueError: 2")] * 2


def test_the_admin_shows_the_error_of_a_message_that_is_done_only_in_its_timeline(
    local, admin_client
):
    def pages():
        urls = page_url(), page_url("message", id="m")
        return ["boom" in text_of(admin_client.get(url)) for url in urls]

    programs = [fail, append]
    local.handler("a", attempts=1)(lambda turn: programs.pop(0)(turn))
    send(local, "m")
    local.drain()
    assert pages() == [True, True]
    local.retry("a", "m")
    local.drain()
    assert pages() == [False, True]


def test_the_first_attempt_and_the_last_fifty_are_kept_with_their_steps(local):
    @local.handler("a")
    def handle(turn):
        turn.step(f"step {len(lengths) + 1}", str)
        lengths.append(len(local.list_attempts("a", "m")))
        if len(lengths) < 55:
            raise RetryLater(after=0)

    lengths = []
    send(local, "m")
    while len(lengths) < 55:
        assert local.drain()
    names = [each.steps[0].name for each in local.list_attempts("a", "m")]
    assert names == [f"step {number}" for number in (1, *range(6, 56))]
    assert lengths == [min(number, 51) for number in range(1, 56)]
    stored = MessagePart.objects.filter(slot__startswith="attempt:")
    assert {attempt_parts.number_in(each.slot) for each in stored} == {1, *range(5, 56)}


def test_the_attempts_of_many_messages_are_recorded_and_trimmed_together(local, store):
    def record(rows):
        ended = [attempts.EndedAttempt(row, "handed_back") for row in rows]
        return queries_of(
            lambda: Database("default").write(lambda txn: attempts.record(txn, ended))
        )

    def rows_at(number):
        found = list(InboxMessage.objects.order_by("identity"))
        for offset, row in enumerate(found):
            row.attempt_number = number + offset
        return found

    for number in range(30):
        send(local, "m", identity=f"a{number:02}")
    claim(store, limit=30)
    record(rows_at(2))
    one, *others = rows_at(52)
    assert len(record([one])) == len(record(others))
    stored = MessagePart.objects.filter(slot__startswith="attempt:")
    assert sorted(attempt_parts.number_in(each.slot) for each in stored) == list(range(52, 82))


def test_a_process_without_the_key_hands_back_and_the_attempt_is_listed(local, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    send(local, "m")
    token = claim(store).turns[0].grant.fencing_token
    configure(ENCRYPTION_KEYS=[])
    assert hand_back(store, token) == "waiting"
    configure(ENCRYPTION_KEYS=[KEY])
    assert outcomes(local) == ["handed_back"]
    run("verify")


def test_attempts_are_encrypted_and_move_to_another_key(local, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    in_attempts(local, pay, pay)
    before = local.list_attempts("a", "m")
    payloads = b"".join(MessagePart.objects.values_list("payload", flat=True))
    assert (b"secret" in payloads, b"boom" in payloads) == (False, False)
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    with pytest.raises(EncryptionKeyMissing, match="record of an attempt"):
        local.list_attempts("a", "m")
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    run("reencrypt")
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    assert local.list_attempts("a", "m") == before


def test_a_damaged_attempt_is_corruption_and_spares_its_message(inbox):
    in_attempts(inbox, pay, pay)
    damage(MessagePart, slot=attempt_parts.attempt_slot(1))
    with pytest.raises(Corruption, match="record of an attempt of message 'm'"):
        inbox.list_attempts("a", "m")
    assert "record of an attempt of message 'm'" in run("verify", fails=True).err
    assert inbox.get("a", "m").state == "done"


@pytest.mark.parametrize("end", [lambda store: store.erase("a"), lambda store: let_pass(400 * DAY)])
def test_attempts_are_gone_once_their_message_is_erased_or_has_expired(local, store, end):
    in_attempts(local, pay, pay)
    end(store)
    assert local.list_attempts("a", "m") == []


def test_an_export_carries_the_attempts_and_a_running_one_is_lost(
    local, store, tmp_path, configure
):
    configure(ENCRYPTION_KEYS=[KEY])
    in_attempts(local, pay, append)
    send(local, "running")
    claim(store, "exported")
    before = local.list_attempts("a", "m")
    run("export", tmp_path / "file")
    assert "Imported 0 identities" in run("import", tmp_path / "file").out
    delete_all_rows()
    run("import", tmp_path / "file")
    assert "Imported 0 identities" in run("import", tmp_path / "file").out
    assert (local.list_attempts("a", "m"), outcomes(local, "running")) == (before, ["lost"])
    claim(store, "imported")
    listed = [(each.holder, each.outcome) for each in local.list_attempts("a", "running")]
    assert listed == [("exported", "lost"), ("imported", "running")]


@pytest.mark.parametrize(
    ("change", "values", "cause"),
    [
        ("messages SET attempt_number = 1", [], "an attempt that it has not made"),
        ("messages SET started_at = 'soon'", [], "started_at must be an integer"),
        ("messages SET holder = 7.5, entry = 0", [], "entry must be"),
        ("message_parts SET payload = ? WHERE slot LIKE 'attempt:%'", [b"{}"], "not in the format"),
    ],
)
def test_a_file_with_a_bad_attempt_is_refused(local, tmp_path, change, values, cause):
    in_attempts(local, pay, pay)
    run("export", tmp_path / "file")
    delete_all_rows()
    with closing(sqlite3.connect(tmp_path / "file")) as file, file:
        file.execute(f"UPDATE {change}", list(map(parts.encode, values)))
    assert cause in run("import", tmp_path / "file", fails=True).err


def test_a_message_of_an_earlier_release_lists_the_attempts_since_the_upgrade(local, store):
    local.handler("a")(append)
    send(local, "m")
    claim(store)
    InboxMessage.objects.update(attempt_number=0, holder="", started_at=None)
    assert outcomes(local) == []
    expire_lease()
    local.drain()
    assert (outcomes(local), local.get("a", "m").attempts) == (["done"], 2)


def test_listing_attempts_needs_the_same_access_as_getting_the_message(local, store):
    def caller(level, prefix="a"):
        return Caller(AccessGrantFactory(prefix=prefix, level=level).user)

    (sender := caller("send")).send("PUT", "inbox/a/m/", b"hi")
    claim(store, "worker")
    callers = sender, caller("read"), caller("send"), caller("monitor"), caller("operate", "b")
    replies = [each.get("inbox/a/m/attempts/") for each in callers]
    assert [each.status_code for each in replies] == [200, 200, 403, 403, 403]
    [attempt] = replies[0].json()["attempts"]
    assert attempt.pop("started_at").endswith("Z")
    nothing = dict.fromkeys(["ended_at", "error", "entry"])
    assert attempt == {"holder": "worker", "outcome": "running", "steps": [], **nothing}
