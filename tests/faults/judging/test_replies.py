"""The checker on replies. A violation stands beside the nearest sound record."""

import pytest

from tests.faults.judging.rules import tally
from tests.faults.judging.test_attempts import attempt, end, sends
from tests.faults.judging.test_rules import broken, call, refused


def asking(token, *handed, asked=("q",)):
    turn = attempt(token, *handed, sent=asked)
    turn.result["asked"] = turn.result["sent"]
    return turn


def hearing(token, **heard):
    turn = attempt(token, *heard)
    turn.result["heard"] = heard
    return turn


def reply(state="done", data="", error=None, about="q"):
    return {"about": ["x", about], "state": state, "data": data, "error": error}


def stored(**replies):
    return call("replies", 100, replies)


# Attempt 1 asks "q". Attempt 2 at "q" does not commit, and attempt 3 does.
ANSWERED = *sends("m"), asking(1, "m"), attempt(2, "q"), attempt(3, "q")
RIGHT = reply(data="3")


def judged(*record, **replies):
    """The replies are stored, and attempt 9 commits all of them."""
    endings = {"m": 1, "q": 3} | dict.fromkeys(replies, 9)
    heard = [hearing(9, **replies)] if replies else []
    return broken(*record, *heard, stored(**replies), *end(" ".join(endings), **endings))


def test_a_committed_ask_needs_a_reply():
    assert judged(*ANSWERED, r=RIGHT) == []
    assert judged(*ANSWERED) == ["unanswered"]


def test_an_unanswered_read_of_the_replies_shows_none_to_be_missing():
    assert broken(*ANSWERED, refused(stored()), *end("m q", m=1, q=3)) == []


@pytest.mark.parametrize("asked", [["q"], ["q", "q"]], ids=["asked once", "asked twice"])
def test_an_identity_gets_one_reply_about_a_message(asked):
    record = *sends("m"), asking(1, "m", asked=asked), attempt(3, "q")
    assert judged(*record, r=RIGHT) == []
    assert judged(*record, r=RIGHT, s=RIGHT) == ["answered twice"]


def test_an_ask_of_an_attempt_that_never_committed_gets_no_reply():
    record = *sends("m"), asking(0, "m"), attempt(1, "m", sent=["q"]), attempt(3, "q")
    assert judged(*record) == []
    assert judged(*record, r=RIGHT) == ["unasked"]


def test_a_reply_goes_to_its_asker_alone():
    astray = call("replies", 100, {"s": RIGHT}, identity="y")
    assert {"unanswered", "unasked"} <= {*judged(*ANSWERED, astray)}


@pytest.mark.parametrize(
    "wrong",
    [reply(data="2"), reply(), reply(data="3", error="2"), reply("failed", "3")],
    ids=["result of an attempt that never committed", "no result", "an error", "other state"],
)
def test_a_reply_about_a_done_message_has_the_committed_result(wrong):
    assert judged(*ANSWERED, r=wrong) == ["replies"]


@pytest.mark.parametrize(
    ("said", "rules"),
    [
        (reply("failed", error="3"), []),
        (reply("failed", error="2"), ["replies"]),
        (reply("failed", "3", "3"), ["replies"]),
        (reply("cancelled", error="3"), ["replies"]),
    ],
)
def test_a_reply_about_a_failed_message_has_its_last_error_and_no_data(said, rules):
    gave_up = call("gave up", 13, message="q", token=3, messages=["q"])
    endings = call("endings", 100, {"m": ("done", 1), "q": ("failed", 3), "r": ("done", 9)})
    record = *sends("m"), asking(1, "m"), gave_up, hearing(9, r=said), stored(r=said)
    assert broken(*record, call("applied", 100, "m r"), endings) == rules


@pytest.mark.parametrize(
    ("said", "rules"),
    [(reply("cancelled"), []), (reply("cancelled", "2"), ["replies"]), (reply(), ["replies"])],
)
def test_a_reply_about_a_cancelled_message_has_no_data(said, rules):
    record = *sends("m", "n"), asking(1, "m"), attempt(2, "n", cancelled=["q"])
    endings = end("m n r", m=1, n=2, q="cancelled", r=9)
    assert broken(*record, hearing(9, r=said), stored(r=said), *endings) == rules


def test_no_reply_comes_before_its_message_has_ended():
    said = reply("waiting")
    record = *ANSWERED, hearing(9, r=said), stored(r=said)
    assert "replies" in broken(*record, *end("m r", m=1, q="waiting", r=9))


def test_even_an_attempt_that_never_commits_is_handed_only_the_stored_reply():
    assert judged(*ANSWERED, hearing(8, r=RIGHT), r=RIGHT) == []
    assert judged(*ANSWERED, hearing(8, r=reply(data="2")), r=RIGHT) == ["replies"]
    assert judged(*ANSWERED, hearing(8, undone=RIGHT), r=RIGHT) == ["replies"]


def test_a_reply_changes_its_asker_once():
    record = *ANSWERED, hearing(9, r=RIGHT), stored(r=RIGHT)
    assert broken(*record, *end("m q", m=1, q=3, r="waiting")) == ["lost"]
    assert "once" in broken(*record, *end("m q r r", m=1, q=3, r=9))


def test_replies_and_repeated_asks_are_counted():
    replies = stored(r=RIGHT, s=reply("failed"), t=reply("cancelled"), u=reply("cancelled"))
    counts = tally([asking(1, "m", asked="qqp"), asking(2, "m"), replies, *end("m", m=1)])
    kinds = "replies", "replies about a failed message", "replies about a cancelled message"
    assert [counts[each] for each in (*kinds, "asks that repeated an id")] == [4, 1, 2, 1]
