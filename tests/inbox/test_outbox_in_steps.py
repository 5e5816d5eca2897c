"""What a recorded step did to names, schedules and replies counts once, in any later attempt."""

import pytest

from continuity.inbox import Inbox
from tests.support.appointments import assert_kept_once, keep_appointments, prepare_appointments
from tests.support.inbox import attempt_twice, fail, in_attempts, send, states


@pytest.mark.parametrize("is_nested", [False, True], ids=["step", "step in a step"])
def test_a_retry_commits_what_the_recorded_call_did_and_not_what_it_would_do(inbox, is_nested):
    def program(answer):
        def step(turn):
            return turn.step("keep", lambda key: keep_appointments(turn, answer))

        return (lambda turn: turn.step("outer", lambda key: step(turn))) if is_nested else step

    prepare_appointments(inbox)
    in_attempts(inbox, program("first"), program("second"), program("third"))
    assert_kept_once(inbox, "a", "first")


def test_a_step_that_the_retry_does_not_reach_keeps_no_appointment(local):
    prepare_appointments(local)
    before = states(local, "b"), list(local.list_schedules())
    in_attempts(
        local,
        lambda turn: turn.step("keep", lambda key: keep_appointments(turn, "first")),
        lambda turn: None,
    )
    assert (states(local, "b"), list(local.list_schedules())) == before


def test_a_step_records_a_full_outbox_of_the_longest_keys_under_the_smallest_limits(
    store, configure
):
    def send_all(turn):
        calls.append(turn.message.attempts)
        for number in range(1000):
            turn.send(key, b"x", message_id=f"{number:03}{key[:126]}", name=key, reply=True)

    # As JSON, each of these characters takes three times its bytes.
    calls, key, inbox = [], "é" * 127, Inbox(store)
    configure(MAX_SNAPSHOT_BYTES=1024, MAX_MESSAGE_BYTES=1024, MAX_STREAM_BYTES=1024)
    inbox.handler("a")(lambda turn: (turn.step("send", lambda _: send_all(turn)), fail(turn)))
    send(inbox, "m")
    attempt_twice(inbox)
    assert (calls, inbox.get("a", "m").attempts) == ([1], 2)
