"""However a message ends, each identity that asked gets one reply."""

import time

import pytest
from django.db import transaction

from continuity import testing
from continuity.errors import InboxFull, InvalidRequest, MessageConflict, StaleFencingToken
from continuity.inbox import Fail, Inbox, RetryLater
from continuity.models import AwaitedReply
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import PromoteTimers
from continuity.protocol.messages import Cancel, CancelNamed, Send
from continuity.protocol.turns import EndTurns, Errored, HandedBack, TakeMore
from continuity.store.maintenance import interventions
from continuity.store.messages.lost_turns import SUPERSEDED
from continuity.types import InReplyTo
from tests.support.calls import as_an_operator_sees
from tests.support.concurrency import eventually
from tests.support.inbox import attempt_twice, claim, fail, send, states, working
from tests.support.replies import (
    CANCELLED,
    DONE,
    ask,
    begin_turn,
    claim_next,
    done,
    end,
    heard,
    in_a_turn,
    question,
    summary,
)
from tests.support.stops import LONG, end_grace
from tests.support.stored import run


def refuse(turn):
    raise Fail("against the policy")


def handled_by(inbox, identity="boss"):
    """Runs the identity's turns. Returns their messages."""
    inbox.handler(identity)(lambda turn: messages.append(turn.message))
    messages = []
    inbox.drain()
    return messages


@pytest.mark.parametrize(("result", "data"), [("é", "é".encode()), (b"", b""), (None, b"")])
def test_the_askers_handler_gets_the_result_and_what_it_is_about(inbox, result, data):
    @inbox.handler("boss")
    def boss(turn):
        seen.append(turn.message)
        if not turn.message.in_reply_to:
            asked.append(turn.send("a", b"question", reply=True))
            turn.send("a", b"no question")

    seen, asked = [], []
    inbox.handler("a")(lambda turn: result)
    send(inbox, "go", identity="boss")
    assert inbox.drain() == 4
    first, reply = seen
    assert first.in_reply_to is None
    assert (reply.data, reply.in_reply_to) == (data, InReplyTo("a", asked[0], "done", None))
    assert [each.in_reply_to for each in inbox.list_messages()] == [None] * 3 + [reply.in_reply_to]
    assert inbox.get("boss", reply.message_id).in_reply_to == reply.in_reply_to
    assert not AwaitedReply.objects.exists()
    run("verify")


@pytest.mark.parametrize("reply", [1, None, "yes"])
def test_reply_has_to_be_a_boolean(local, reply):
    @local.handler("boss")
    def boss(turn):
        with pytest.raises(InvalidRequest, match="reply"):
            turn.send("a", b"", reply=reply)

    send(local, "go", identity="boss")
    local.drain()
    assert (states(local, "boss"), states(local)) == ({"go": "done"}, {})


def test_a_group_commit_replies_once_for_each_turn_that_ends_its_message(inbox, backend):
    outcomes = {
        "a": done(),
        "c": Errored("no", is_final=True),
        "d": Errored("x"),
        "e": HandedBack(),
    }
    in_a_turn(backend, "boss", *(question(each, each) for each in outcomes))
    group = EndTurns([claim_next(backend, each)(outcomes[each]) for each in outcomes])
    for _ in range(2):
        assert backend_of(backend).run(group) == ["done", "failed", "waiting", "waiting"]
        assert heard(inbox) == [("a", "done", b"result", None), ("c", "failed", b"", "no")]


@pytest.mark.parametrize("is_fenced", [False, True])
def test_a_commit_that_its_transaction_rolls_back_sends_no_reply(local, store, is_fenced):
    @local.handler("a")
    def handle(turn):
        fenced = store.fenced("a", fencing_token=turn.fencing_token)
        with fenced if is_fenced else transaction.atomic(), transaction.atomic():
            turn.commit(f"attempt {turn.message.attempts}")
            inside.append(len(heard(local)))
            transaction.set_rollback(turn.message.attempts == 1)

    inside = []
    ask(store)
    local.drain()
    assert (inside, heard(local)) == ([1], [])
    attempt_twice(local)
    assert heard(local) == [("m", "done", b"attempt 2", None)]


def test_a_handler_that_raises_fail_replies_with_its_error(inbox, backend):
    inbox.handler("a")(refuse)
    ask(backend)
    inbox.drain()
    assert heard(inbox) == [("m", "failed", b"", error := inbox.get("a", "m").error)]
    assert "against the policy" in error


def test_only_the_last_attempts_error_is_replied(inbox, backend):
    @inbox.handler("a", attempts=2)
    def handle(turn):
        before.append(heard(inbox))
        raise RetryLater(0) if len(before) == 1 else ValueError(f"try {turn.message.attempts}")

    before = []
    ask(backend)
    for _ in range(2):
        attempt_twice(inbox)
    [(_, state, data, error)] = heard(inbox)
    assert (before, state, data) == ([[], [], []], "failed", b"")
    assert "try 2" in error


def test_a_message_that_is_done_after_an_error_replies_without_it(inbox, backend):
    ask(backend)
    end(backend, Errored("boom"))
    testing.make_due("a")
    end(backend, done())
    assert heard(inbox) == [DONE]


def test_a_message_lost_on_its_last_attempt_replies_as_failed(inbox, backend):
    ask(backend)
    for _ in range(2):
        assert claim(backend, attempts=2).turns
        testing.take_over("a")
    assert heard(inbox) == []
    claim(backend, attempts=2, prefix="a")
    assert heard(inbox) == [("m", "failed", b"", SUPERSEDED)]


def test_a_superseded_worker_sends_no_reply(inbox, backend):
    ask(backend)
    old = claim_next(backend)
    testing.take_over("a")
    new = claim_next(backend)
    with pytest.raises(StaleFencingToken):
        backend_of(backend).run(old(done(b"stale")))
    assert backend_of(backend).run(old(Errored("stale", is_final=True))) is None
    assert heard(inbox) == []
    backend_of(backend).run(new(done()))
    assert heard(inbox) == [DONE]


def test_a_superseded_asker_asks_nothing(inbox, backend):
    old = begin_turn(backend, "boss")
    testing.take_over("boss")
    with pytest.raises(StaleFencingToken):
        backend_of(backend).run(old(done(None, [question()])))
    assert (states(inbox), AwaitedReply.objects.count()) == ({}, 0)


def test_an_attempt_that_asks_and_then_fails_asks_nothing(inbox):
    @inbox.handler("boss")
    def boss(turn):
        turn.send("a", b"m", message_id="m", reply=turn.message.attempts == 1)
        if turn.message.attempts == 1:
            fail(turn)

    send(inbox, "go", identity="boss")
    inbox.drain()
    testing.make_due("boss")
    inbox.drain()
    assert inbox.cancel("a", "m")
    assert states(inbox, "boss") == {"go": "done"}


def test_an_ask_in_a_step_that_the_retry_skips_is_still_made(inbox):
    @inbox.handler("boss")
    def boss(turn):
        ids.append(turn.step("ask", lambda key: turn.send("a", b"", reply=True)))
        if turn.message.attempts == 1:
            fail(turn)

    ids = []
    send(inbox, "go", identity="boss")
    inbox.drain()
    testing.make_due("boss")
    inbox.drain()
    assert inbox.cancel("a", ids[0])
    assert heard(inbox) == [(ids[1], "cancelled", b"", None)]


CALLS_OFF = {
    "cancel": lambda backend: Inbox(backend).cancel("a", "m"),
    "cancel by name": lambda backend: Inbox(backend).cancel("a", name="n"),
    "a send of its name": lambda backend: Inbox(backend).send("a", b"new", name="n"),
    "a turn's cancel": lambda backend: in_a_turn(backend, "c", Cancel("a", "m")),
    "a turn's cancel by name": lambda backend: in_a_turn(backend, "c", CancelNamed("a", "n")),
    "a turn's send of its name": lambda backend: in_a_turn(
        backend, "c", Send("a", "new", b"", name="n")
    ),
    "erase": lambda backend: backend.erase("a"),
}


@pytest.mark.parametrize("call", CALLS_OFF)
def test_a_waiting_message_that_is_called_off_replies_as_cancelled(inbox, backend, call):
    ask(backend, name="n", delay_ms=3_600_000)
    CALLS_OFF[call](backend)
    inbox.cancel("a", "m")
    assert list(map(summary, handled_by(inbox))) == [CANCELLED]


@pytest.mark.parametrize("call", ["cancel", "interrupt"])
def test_a_message_stopped_between_attempts_replies_with_its_last_error(inbox, backend, call):
    ask(backend)
    end(backend, Errored("boom"))
    assert getattr(inbox, call)("a", "m")
    assert heard(inbox) == [("m", "cancelled", b"", "boom")]


def test_a_running_message_replies_to_a_cancel_only_once_its_lease_is_gone(inbox, backend):
    ask(backend)
    claim_next(backend)
    assert (inbox.cancel("a", "m"), heard(inbox)) == (False, [])
    testing.take_over("a")
    assert (inbox.cancel("a", "m"), heard(inbox)) == (True, [CANCELLED])


@pytest.mark.parametrize("by", ["no grace", "upkeep", "a claim", "an error", "a late commit"])
def test_an_interrupted_message_replies_when_its_stop_is_final(inbox, backend, by):
    ask(backend)
    turn, call = claim_next(backend), backend_of(backend).run
    assert (inbox.interrupt("a", grace=LONG), heard(inbox)) == (True, [])
    match by:
        case "no grace":
            inbox.interrupt("a", "m", grace=0)
        case "upkeep":
            end_grace()
            call(PromoteTimers())
        case "a claim":
            testing.take_over("a")
            claim(backend, prefix="a")
        case "an error":
            call(turn(Errored("boom")))
        case "a late commit":
            end_grace()
            call(turn(done()))
    assert heard(inbox) == [CANCELLED]


def test_an_interrupted_turn_that_commits_within_its_grace_replies_as_done(inbox, backend):
    ask(backend)
    turn = claim_next(backend)
    inbox.interrupt("a", grace=LONG)
    backend_of(backend).run(turn(done()))
    assert heard(inbox) == [DONE]


@pytest.mark.parametrize("error", [None, "boom"])
def test_a_cancel_and_a_send_of_one_id_replies_for_the_old_message_alone(inbox, backend, error):
    ask(backend)
    if error:
        end(backend, Errored(error))
    in_a_turn(backend, "c", Cancel("a", "m"), question())
    end(backend, done())
    assert (heard(inbox), heard(inbox, "c")) == ([("m", "cancelled", b"", error)], [DONE])


def test_a_turn_that_asks_and_cancels_at_once_hears_of_that(inbox, backend):
    in_a_turn(backend, "boss", question(), Cancel("a", "m"), question())
    end(backend, done())
    assert heard(inbox) == [CANCELLED, DONE]


@pytest.mark.parametrize("by", ["erase", "the admin"])
def test_removing_an_identity_replies_for_each_message_that_had_not_ended(local, store, by):
    ask(store, "done", "running", "taken", "waiting")
    end(store, done())
    turn = claim_next(store)(done())
    backend_of(store).run(TakeMore("a", "running", turn.fencing_token, 1, 1))
    if by == "erase":
        store.erase("a")
    else:
        backend_of(store).run(interventions.Delete("a", as_an_operator_sees()))
    with pytest.raises(StaleFencingToken):
        backend_of(store).run(turn)
    erased = [(each, "cancelled", b"", None) for each in ("running", "taken", "waiting")]
    assert heard(local) == [("done", "done", b"result", None), *erased]
    run("verify")


@pytest.mark.parametrize("fails", [False, True])
def test_each_message_that_a_turn_took_replies_with_that_turns_outcome(inbox, backend, fails):
    @inbox.handler("a")
    def handle(turn):
        assert len(turn.take_more()) == 2
        return refuse(turn) if fails else b"shared"

    send(inbox, "leader")
    ask(backend)
    ask(backend, "other", asker="c")
    assert inbox.drain() == 1
    outcome = ("failed", b"", inbox.get("a", "m").error) if fails else ("done", b"shared", None)
    assert (heard(inbox), heard(inbox, "c")) == ([("m", *outcome)], [("other", *outcome)])


@pytest.mark.parametrize("by", ["a commit", "a stop"])
def test_a_taken_message_that_is_put_back_replies_after_its_own_turn(inbox, backend, by):
    send(inbox, "leader")
    ask(backend)
    turn = claim_next(backend)(done(b"of the leader"))
    backend_of(backend).run(TakeMore("a", "leader", turn.fencing_token, 1, 1))
    assert inbox.interrupt("a", grace=0) if by == "a stop" else backend_of(backend).run(turn)
    assert heard(inbox) == []
    end(backend, done())
    assert heard(inbox) == [DONE]


def test_a_taken_message_that_is_cancelled_with_its_leader_replies(inbox, backend):
    send(inbox, "leader")
    ask(backend)
    turn = claim_next(backend)(HandedBack())
    backend_of(backend).run(TakeMore("a", "leader", turn.fencing_token, 1, 1))
    backend_of(backend).run(turn)
    assert inbox.cancel("a", "leader")
    assert heard(inbox) == [CANCELLED]


def test_take_more_gives_replies_with_what_they_are_about_also_in_a_retry(inbox, backend):
    @inbox.handler("boss")
    def boss(turn):
        attempts.append(list(map(summary, [turn.message, *turn.take_more()])))
        if len(attempts) == 1:
            fail(turn)

    attempts = []
    ask(backend, "m", "bad", "late")
    end(backend, done())
    end(backend, Errored("no", is_final=True))
    inbox.cancel("a", "late")
    inbox.drain()
    testing.make_due("boss")
    inbox.drain()
    expected = [DONE, ("bad", "failed", b"", "no"), ("late", "cancelled", b"", None)]
    assert attempts == [expected] * 2


@pytest.mark.parametrize("then", ["retry", "cancel", "erase"])
def test_only_the_first_end_of_a_failed_message_is_replied_to(inbox, backend, then):
    ask(backend)
    end(backend, Errored("no", is_final=True))
    if then == "retry":
        assert inbox.retry("a", "m")
        ask(backend, asker="c")
        end(backend, done())
        assert heard(inbox, "c") == [DONE]
    else:
        assert CALLS_OFF[then](backend)
    assert heard(inbox) == [("m", "failed", b"", "no")]


def test_an_erased_asker_gets_no_reply_and_the_other_asker_does(inbox, backend):
    for asker in ("boss", "c"):
        ask(backend, asker=asker)
    assert backend.erase("boss")
    send(inbox, "new", identity="boss")
    end(backend, done())
    assert (states(inbox, "boss"), heard(inbox, "c")) == ({"new": "waiting"}, [DONE])


def test_an_erased_asker_that_asks_again_gets_one_reply(inbox, backend):
    ask(backend)
    backend.erase("boss")
    ask(backend)
    end(backend, done())
    assert heard(inbox) == [DONE]


def test_a_full_inbox_takes_its_replies(local, store, configure):
    ask(store, *"12345")
    configure(MAX_WAITING_MESSAGES=2)
    send(local, "x", "y", identity="boss")
    with pytest.raises(InboxFull):
        send(local, "z", identity="boss")
    for _ in range(5):
        end(store, done())
    assert [each[0] for each in heard(local)] == list("12345")


def test_an_identity_may_ask_itself(inbox, backend):
    ask(backend, asker="a")
    end(backend, done())
    assert list(map(summary, handled_by(inbox, "a"))) == [DONE]


def test_erasing_an_identity_that_asked_itself_leaves_nothing(inbox, backend):
    ask(backend, asker="a")
    backend.erase("a")
    assert (states(inbox), AwaitedReply.objects.count()) == ({}, 0)


def test_agents_that_ask_in_a_circle_need_only_one_slot(inbox):
    @inbox.handler("", limit=1)
    def handle(turn):
        if about := turn.message.in_reply_to:
            pairs.append((turn.identity, about.identity))
            if len(pairs) == 3:
                turn.send("a", b"end", message_id="end")
        elif turn.message.data == b"go":
            turn.send("bca"["abc".index(turn.identity)], b"question", reply=True)

    pairs = []
    for identity in "abc":
        send(inbox, "go", identity=identity)
    with working(inbox, concurrency=1):
        eventually(lambda: states(inbox).get("end") == "done")
    assert sorted(pairs) == [("a", "b"), ("b", "c"), ("c", "a")]


def test_each_identity_that_repeats_an_id_gets_one_reply_however_often_it_asks(inbox, backend):
    send(inbox, "m")
    ask(backend, "m", "m")
    ask(backend)
    turn = claim_next(backend)
    ask(backend, asker="c")
    in_a_turn(backend, "d", Send("a", "m", b"m"))
    backend_of(backend).run(turn(done()))
    assert len(handled_by(inbox)) == 1
    ask(backend)
    assert [heard(inbox, each) for each in ("boss", "c", "d")] == [[DONE], [DONE], []]


@pytest.mark.parametrize("state", ["done", "failed", "cancelled", "done as a follower"])
def test_asking_for_a_message_that_has_ended_is_replied_to_at_once(inbox, backend, state):
    @inbox.handler("a")
    def handle(turn):
        turn.take_more()
        return refuse(turn) if state == "failed" else b"result"

    send(inbox, *["leader"] * ("follower" in state), "m")
    assert inbox.cancel("a", "m") if state == "cancelled" else inbox.drain()
    ask(backend)
    message = inbox.get("a", "m")
    assert heard(inbox) == [("m", state.split()[0], message.result or b"", message.error)]


def test_an_ask_that_repeats_an_id_with_other_data_is_refused(inbox, backend):
    inbox.send("a", b"other", message_id="m")
    with pytest.raises(MessageConflict):
        ask(backend)
    end(backend, done())
    assert heard(inbox) == []


def test_replies_run_in_the_order_of_the_ends_and_behind_what_came_before(inbox, backend):
    in_a_turn(backend, "boss", question("1", "a"), question("2", "c"))
    send(inbox, "before", identity="boss")
    end(backend, done(b"reply of c", [Send("boss", "p", b"sent by c")]), "c")
    # Due times have milliseconds.
    time.sleep(0.005)
    send(inbox, "between", identity="boss")
    end(backend, done(b"reply of a"))
    order = [b"before", b"sent by c", b"reply of c", b"between", b"reply of a"]
    assert [each.data for each in handled_by(inbox)] == order


def test_a_reply_stays_behind_what_its_turn_sent_when_another_of_its_group_asks_too(local, store):
    ask(store)
    last = claim_next(store)(done(b"reply", [Send("boss", "p", b"sent")]))
    first = begin_turn(store, "c")(done(None, [question()]))
    # A group's turns are applied in the order of their fences, whichever that is.
    ask(store, identity="z", asker="chief")
    mirrored = claim_next(store, "z")(done(b"reply", [Send("chief", "p", b"sent")]))
    between = begin_turn(store, "d")(done(None, [question(identity="z")]))
    assert backend_of(store).run(EndTurns([first, last, between, mirrored])) == ["done"] * 4
    for asker in ("boss", "chief"):
        assert [each.data for each in handled_by(local, asker)] == [b"sent", b"reply"]
    assert heard(local, "c") == heard(local, "d") == [("m", "done", b"reply", None)]


@pytest.mark.slow
def test_a_turn_may_ask_a_thousand_times(local, store):
    @local.handler("a")
    def answer_all(turn):
        turn.take_more(1000)
        return b"result"

    ids = [str(number) for number in range(1000)]
    ask(store, *ids)
    assert local.drain() == 1
    listed = [each.in_reply_to for each in local.list_messages(identity="boss")]
    assert listed == [None, *(InReplyTo("a", each, "done", None) for each in ids)]
