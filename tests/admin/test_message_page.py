"""A message's page: the timeline of its turn, its links and its output."""

import re

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from continuity import testing
from continuity.inbox import Inbox, RetryLater
from continuity.models import MessagePart
from continuity.protocol import frames
from continuity.protocol.calls import backend_of
from continuity.protocol.streams import Append, AppendToStreams
from continuity.protocol.turns import BeginStep, Piece
from project.samples import turns
from tests.support.admin import links_in, open_confirmation, page_url, staff_with, text_of, url
from tests.support.ageing import HOUR, let_pass
from tests.support.calls import acquire, expire
from tests.support.inbox import append, claim, fail, in_attempts, send
from tests.support.stops import begin
from tests.support.stored import KEY, damage, run

pytestmark = pytest.mark.by_database


@pytest.fixture
def inbox(store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    return Inbox(store)


def opened(client, message_id="m", identity="a"):
    return client.get(page_url("message", identity, id=message_id))


def drawn(page):
    """Without the waits, which may be too short to have a row."""
    return [(each.label, each.outcome) for each in page.context["timeline"] if each.kind != "wait"]


def nothing(key, *arguments):
    return None


def raising(key):
    raise KeyError("<b>secret")


def test_each_step_says_whether_it_was_reused_left_behind_or_had_no_result(admin, inbox):
    def first(turn):
        turn.step("decide", nothing)
        turn.step("refund", nothing, 7)
        with pytest.raises(KeyError):
            turn.step("mail", raising)

    def second(turn):
        turn.step("decide", nothing)
        turn.step("refund", nothing, 8)
        turn.step("mail", nothing)

    in_attempts(inbox, first, second)
    page = opened(admin)
    assert drawn(page) == [
        ("Attempt 1", "error"),
        ("decide", "recorded"),
        ("refund", "left behind"),
        ("mail", "no result"),
        ("Attempt 2", "done"),
        ("decide", "reused"),
        ("refund", "recorded"),
        ("mail", "recorded"),
    ]
    assert f"{inbox.list_attempts('a', 'm')[0].holder[:-26]}… ValueError: boom" in text_of(page)
    assert "Its commit saved no snapshot" in text_of(page)


def test_the_bars_lie_on_one_axis_in_proportion_to_their_times(admin, store):
    turns.load()
    spans = opened(admin, "chat-4101", "sample:orders").context["timeline"]
    assert [each.label for each in spans if each.kind != "step"] == [
        *("Wait", "Attempt 1", "Wait", "Attempt 2")
    ]
    whole = spans[-4].end - spans[0].start
    for each in spans:
        left, width = (each.start - spans[0].start) / whole, (each.end - each.start) / whole
        assert float(each.bar["x"]) == pytest.approx(100 * left, abs=0.51)
        assert float(each.bar["width"]) == pytest.approx(100 * width, abs=0.51)
    assert (spans[4].label, (spans[4].end - spans[4].start).seconds >= 6) == ("model", True)


def test_a_turn_links_to_its_version_also_after_a_reset(admin, store, inbox):
    inbox.handler("a")(append)
    send(inbox, "first", "m", "third")
    inbox.drain()
    open_confirmation(admin, page_url("reset"))[1]()
    send(inbox, "x", "y")
    inbox.drain()
    page = opened(admin)
    assert "It saved version 2." in text_of(page)
    assert admin.get(*links_in(page, "Preview")).context["version"]["info"].data == b"firstm"
    assert "Changes from entry 1 to entry 2" in text_of(admin.get(*links_in(page, "Changes")))
    run("prune", "--keep", "0")
    assert "It saved entry 2, which is not kept" in text_of(opened(admin))


def test_a_turn_links_to_what_it_took_sent_and_answered_and_those_link_back(admin, inbox):
    @inbox.handler("a")
    def ask(turn):
        if not turn.message.in_reply_to:
            turn.take_more()
            turn.send("<b>", b"", message_id="job", reply=True)

    inbox.handler("<b>")(append)
    send(inbox, "m", "follower")
    inbox.drain()
    page = opened(admin)
    taken, job = (admin.get(*links_in(page, each)) for each in ("follower", "/job"))
    assert ("Taken by a/m" in text_of(taken), "Sent by a/m" in text_of(job)) == (True, True)
    assert drawn(taken) == drawn(page) == [("Attempt 1", "done")]
    assert links_in(taken, "a/m") == links_in(job, "a/m") == [page_url("message", id="m")]
    [reply] = job.context["sent"]["rows"]
    assert "In reply to <b>/job (done)" in text_of(admin.get(reply["url"]))
    assert b"<b>" not in page.content + job.content


def test_the_link_to_a_sent_message_survives_an_export(admin, store, inbox, tmp_path):
    inbox.handler("a")(lambda turn: turn.send("b", b"", message_id="job") and None)
    send(inbox, "m")
    inbox.drain()
    run("export", str(file := tmp_path / "export"))
    for model in apps.get_app_config("continuity").get_models():
        model._base_manager.all().delete()
    run("import", str(file))
    assert "Sent by a/m" in text_of(opened(admin, "job", "b"))


def test_a_running_turn_shows_its_step_and_with_permission_its_output_as_text(client, store, inbox):
    turn = "a", "m", begin(inbox, store)
    chunks = [b"<b>Hel", "lo é".encode()[:-1], "é".encode()[1:], b'\xff{"tool": 1}', b"Bye"]
    backend_of(store).run(
        AppendToStreams([Append(*turn, Piece(0, b"".join(map(frames.frame, chunks))))])
    )
    backend_of(store).run(BeginStep(*turn, step="<i>slow"))
    client.force_login(staff_with("view_continuityrecord"))
    page = opened(client)
    assert drawn(page) == [("Attempt 1", "running"), ("<i>slow", "running")]
    assert "Hello" not in text_of(page)
    client.force_login(staff_with("view_continuityrecord", "view_snapshot_content"))
    page = opened(client)
    assert 'Output so far, as text <b>Hello é {"tool": 1} Bye' in text_of(page)
    assert not re.search(rb"<[bi]>", page.content)


def test_a_turn_that_has_written_nothing_for_long_is_idle(admin, store, inbox):
    begin(inbox, store)
    assert "State running Sent" in text_of(opened(admin))
    let_pass(HOUR)
    assert "State running but idle" in text_of(opened(admin))


def test_an_attempts_error_needs_the_content_permission(client, inbox):
    in_attempts(inbox, lambda turn: None, lambda turn: None)
    client.force_login(staff_with("view_continuityrecord"))
    said = text_of(opened(client))
    assert ("ValueError: …" in said, "boom" in said) == (True, False)


def revoke(admin, store):
    question, confirm = open_confirmation(admin, page_url("revoke"))
    assert "The turn of message m loses its attempt, and runs again" in question
    confirm()


def take_over_and_release(admin, store):
    expire()
    store.release_leases([acquire(store, holder="a hold")])


@pytest.mark.parametrize(
    ("lose", "cause"),
    [
        (lambda admin, store: expire(), "Its lease expired"),
        (take_over_and_release, "Its lease expired"),
        (revoke, "Its lease was revoked."),
        (lambda admin, _: open_confirmation(admin, page_url("reset"))[1](), "an operator reset"),
        (lambda admin, store: testing.take_over("a"), "fence was raised"),
    ],
)
def test_a_lost_turn_has_its_true_state_and_cause(admin, store, inbox, lose, cause):
    begin(inbox, store)
    lose(admin, store)
    admin.force_login(staff_with("view_continuityrecord"))
    said = text_of(opened(admin))
    assert ("State lost its worker" in said, cause in said) == (True, True)
    assert "m a lost its worker" in text_of(admin.get(url("inboxmessage"), {"state": "lost"}))
    claim(store, attempts=1)
    assert cause in inbox.get("a", "m").error
    assert cause in inbox.list_attempts("a", "m")[0].error
    assert text_of(opened(admin)).count(cause) == 2


def test_many_attempts_steps_and_links_take_no_more_queries(admin, inbox):
    def queries(size):
        @inbox.handler(identity := f"size-{size}:")
        def handle(turn):
            if next(numbers) < size // 2:
                raise RetryLater(after=3600)
            turn.take_more()
            for number in range(size):
                turn.step("step", nothing, number)
                turn.send("other", b"")

        numbers = iter(range(size))
        send(inbox, "m", *map(str, range(size // 4)), identity=identity)
        for _ in range(size // 2 + 1):
            testing.make_due(identity)
            inbox.drain()
        with CaptureQueriesContext(connection) as captured:
            pages.append(opened(admin, identity=identity))
        return len(captured)

    pages = []
    assert queries(4) == queries(110)
    assert "5 attempts that are not kept" in text_of(pages[1])
    assert "Its first 10 steps are not shown" in text_of(pages[1])


def test_a_message_that_waits_shows_for_how_long_and_a_timer_shows_no_wait(admin, inbox):
    send(inbox, "m")
    send(inbox, "timer", delay=7200)
    testing.advance(600)
    assert "Waiting 10 min" in text_of(opened(admin))
    assert not opened(admin, "timer").context["timeline"]


def test_a_damaged_record_of_an_attempt_leaves_the_rest_of_the_page(admin, inbox):
    inbox.handler("a")(fail)
    send(inbox, "m")
    inbox.drain()
    damage(MessagePart, slot__startswith="attempt:")
    assert re.search(
        "ValueError: boom.*The record of an attempt.*Data, as text m", text_of(opened(admin))
    )
