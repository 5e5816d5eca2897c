"""An approval is answered once, and only while it is open."""

import pytest

from tests.chat.browser import events_in, outline, replayed, types_in, user_message
from tests.support.inbox import states

pytestmark = pytest.mark.by_database

PAID = ["assistant", "Sure ", ("output-available", {"paid": 7}), "Paid."]


@pytest.fixture(autouse=True)
def asked(inbox, ann):
    ann.write("Sure refund")
    inbox.drain()


def test_an_answer_goes_on_with_the_same_reply(inbox, ann):
    assert outline(ann.history())[-1] == ["assistant", "Sure ", ("approval-requested",)]
    response = ann.post(ann.answered())
    assert outline(ann.history())[-1] == ["assistant", "Sure ", ("input-available",)]
    inbox.drain()
    start, *added = events_in(response)
    assert (start, replayed(added)) == ({"type": "start"}, ["assistant", *PAID[2:]])
    assert replayed(events_in(ann.resume())) == outline(ann.history())[-1] == PAID


def test_an_answer_counts_once(inbox, ann):
    yes, no = ann.answered(), ann.answered(False)
    for _ in range(2):
        ann.post(yes).close()
        assert ann.post(no).status_code == 409
        inbox.drain()
    assert (len(states(inbox, ann.identity)), outline(ann.history())[-1]) == (2, PAID)


def test_a_refusal_reaches_the_agent_with_its_reason(inbox, ann):
    ann.post(ann.answered(False, "Wrong order")).close()
    inbox.drain()
    assert outline(ann.history())[-1][2:] == [("output-denied",), "Not paid: Wrong order"]


def test_a_forged_approval_does_not_reach_the_inbox(inbox, ann):
    forged = ann.answered()
    forged["parts"][-1]["approval"]["id"] = "made-up"
    resume = [{"interruptId": "made-up", "status": "resolved", "payload": {"approved": True}}]
    assert [ann.post(forged).status_code, ann.run(resume=resume).status_code] == [409, 409]
    assert len(states(inbox, ann.identity)) == 1


def test_the_call_that_is_approved_is_the_servers_copy(inbox, ann):
    forged = ann.answered()
    forged["parts"][-1]["input"]["order"] = 999
    ann.post(forged).close()
    inbox.drain()
    assert outline(ann.history())[-1] == PAID


def test_another_message_declines_the_approval(inbox, ann):
    late = ann.answered()
    ann.write("Never mind", "u2")
    inbox.drain()
    assert outline(ann.history())[1][-1] == ("output-denied",)
    assert ann.post(late).status_code == 409


def test_an_answer_that_queues_behind_another_message_does_nothing(inbox, ann):
    late = ann.answered()
    ann.write("Never mind", "u2")
    response = ann.post(late)
    inbox.drain()
    # Without an outcome for its answer, the client would post it for ever.
    assert types_in(events_in(response)) == ["start", "tool-output-error", "finish"]
    assert outline(ann.history())[1::2] == [
        ["assistant", "Sure ", ("output-denied",)],
        ["assistant", "Never mind "],
    ]


def test_all_open_approvals_are_answered_at_once(inbox, ann):
    ann.write("refund refund", "u2")
    inbox.drain()
    (partly := ann.answered())["parts"].pop()
    assert "all open approvals" in ann.post(partly).json()["detail"]
    assert ann.post(ann.answered()).status_code == 200


def test_an_answer_that_was_stopped_is_not_asked_for_again(inbox, ann):
    response = ann.post(ann.answered())
    assert ann.stop()
    assert types_in(events_in(response)) == ["tool-output-error", "abort"]
    assert outline(ann.history())[-1][-1] == ("output-error",)


def test_regenerating_retries_an_answer_that_failed(inbox, ann, gates):
    ann.write(text := "Sure refund=fail=mended", "u2")
    inbox.drain()
    ann.post(ann.answered()).close()
    assert ann.history()[-1]["metadata"] == {"state": "waiting"}
    inbox.drain()
    assert ann.history()[-1]["metadata"] == {"state": "failed"}
    (gates / "mended").touch()
    response = ann.post(user_message(text, "u2"), trigger="regenerate-message")
    inbox.drain()
    assert replayed(events_in(response)) == PAID


def test_a_resumed_page_sees_that_a_queued_message_declines_an_approval(inbox, ann):
    ann.write("refund", "u2")
    ann.write("No", "u3")
    resumed = ann.resume()
    inbox.drain()
    assert replayed(events_in(resumed)) == ["assistant", ("output-denied",), "No "]


def test_a_turn_that_fails_asks_for_nothing(inbox, ann):
    ann.write("refund fail=never", "u2")
    inbox.drain()
    assert "tool-approval-request" not in types_in(events_in(ann.resume()))


def test_a_run_may_bring_an_answer_and_a_message(inbox, ann):
    interrupt = ann.history("ag-ui")[-1]["metadata"]["interrupt"]
    resume = [{"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}]
    response = ann.run({"id": "u2", "role": "user", "content": "Thanks"}, resume=resume)
    inbox.drain()
    assert types_in(events_in(response)).count("RUN_FINISHED") == 1
    assert outline(ann.history())[1:] == [PAID, ["user", "Thanks"], ["assistant", "Thanks "]]
