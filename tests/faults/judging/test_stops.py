"""The checker on turns that are stopped. A violation stands beside the nearest sound record."""

import math

import pytest

from tests.faults.judging.rules import tally
from tests.faults.judging.test_attempts import attempt, end, sends, step
from tests.faults.judging.test_rules import broken, call, changed, refused, unknown
from tests.faults.judging.test_streams import emitted, read, stream


def stop(when=12, message=None, grace=0, found=True):
    return call("stop", when, found, message=message, grace=grace)


def inspected(when=100, message="m", state="cancelled", began=(1,), steps="", chunks=()):
    attempts = [{"began": each, "outcome": "", "steps": steps} for each in began]
    ended = None if state == "running" else state
    result = {"state": state, "attempts": attempts, "stream": stream(*chunks, state=ended)}
    return call("inspect", when, result, message=message)


def in_turn(name, when, **facts):
    return call(name, when, message="m", token=1, **facts)


# It runs from 11 to 30, and the usual stop returns at 12.5.
TURN = changed(attempt(1, "m"), end=30)
CANCELLED = *sends("m"), TURN, inspected(), *end("", m="cancelled")
UNEXPLAINED = ["lost", "cancels"]


class TestExplainingACancel:
    @pytest.mark.parametrize(
        "request_", [stop(), stop(message="m"), stop(grace=1), unknown(stop(5))], ids=str
    )
    def test_an_interrupt_that_may_have_found_a_message_explains_its_cancel(self, request_):
        assert broken(*CANCELLED, request_) == []
        assert tally([*CANCELLED, request_])["messages stopped"] == 1

    @pytest.mark.parametrize(
        "request_",
        [stop(found=False), refused(stop()), stop(message="other", grace=1), stop(101, grace=1)],
        ids=["found nothing", "refused", "of another message", "after the cancel"],
    )
    def test_no_other_interrupt_explains_a_cancel(self, request_):
        assert broken(*CANCELLED, request_) == UNEXPLAINED
        assert tally([*CANCELLED, request_])["messages stopped"] == 0

    def test_an_interrupt_from_before_the_previous_commit_explains_nothing(self):
        record = *sends("l", "m"), attempt(0, "l"), TURN, inspected()
        endings = end("l", l=0, m="cancelled")
        assert broken(*record, *endings, stop(10.2, grace=1)) == []
        assert broken(*record, *endings, stop(9.9, grace=1)) == UNEXPLAINED

    def test_a_message_that_never_began_cannot_have_been_stopped(self):
        record = *sends("m"), inspected(began=()), *end("", m="cancelled")
        assert broken(*record, stop(grace=1)) == UNEXPLAINED

    def test_the_id_of_a_taken_message_stops_its_turn(self):
        asked, taking = stop(message="n", grace=1), in_turn("taking", 11)
        assert broken(*CANCELLED, asked, taking, in_turn("took", 11, messages=["n"])) == []
        assert broken(*CANCELLED, asked, taking) == []
        assert broken(*CANCELLED, asked, taking, in_turn("took", 11, messages=[])) == UNEXPLAINED


class TestTwoCancels:
    both = *sends("m", "n"), TURN, inspected(), *end("", m="cancelled", n="cancelled")
    with_own_attempt = *both, inspected(message="n", began=[2])

    def test_each_cancel_needs_an_interrupt_of_its_own(self):
        assert broken(*self.with_own_attempt, stop(), stop(13, message="m")) == []
        assert broken(*self.with_own_attempt, stop()) == UNEXPLAINED

    def test_a_repeated_send_interrupts_only_once(self):
        def sent(message):
            return refused(call("send", 12, message=message, delay=0, interrupt=True))

        assert broken(*self.with_own_attempt, unknown(sent("o")), unknown(sent("p"))) == []
        assert broken(*self.with_own_attempt, unknown(sent("o")), unknown(sent("o"))) == UNEXPLAINED

    def test_a_stop_does_not_cancel_the_messages_that_its_turn_took(self):
        twice = stop(grace=1), stop(13, grace=1)
        assert broken(*self.both, inspected(message="n"), *twice) == UNEXPLAINED


class TestAfterTheStop:
    stopped = *CANCELLED, stop()

    @pytest.mark.parametrize(
        ("name", "facts"),
        [
            ("took", {"messages": []}),
            ("effect", {"step": step(), "key": "k"}),
            ("stepped", {"step": step(), "got": {"step": step(), "token": 1}}),
        ],
    )
    @pytest.mark.parametrize("grace", [0, 3])
    def test_no_step_or_take_succeeds_after_the_grace(self, name, facts, grace):
        record = *CANCELLED, stop(grace=grace)
        assert broken(*record, in_turn(name, 20, asked_at=12.4 + grace, **facts)) == []
        assert broken(*record, in_turn(name, 20, asked_at=12.6 + grace, **facts)) == ["stopped"]

    def test_no_row_is_written(self):
        late = in_turn("row", 12.6, row="r")
        assert broken(*self.stopped, changed(late, start=12.4)) == []
        assert broken(*self.stopped, late) == ["stopped"]
        assert broken(*self.stopped, unknown(late), call("rows", 100, [])) == []
        assert broken(*self.stopped, refused(late), call("rows", 100, ["r"])) == ["stopped"]

    def test_no_reader_gets_a_later_chunk(self):
        seen = read("c", state="cancelled")
        assert broken(*self.stopped, emitted(12.4, "c"), seen) == []
        assert broken(*self.stopped, emitted(12.6, "c")) == []
        assert broken(*self.stopped, emitted(12.6, "c"), seen) == ["stopped"]

    def test_a_stop_with_a_grace_is_final_once_a_caller_sees_the_cancel(self):
        record = *CANCELLED, stop(grace=1), in_turn("row", 20, row="r")
        assert broken(*record, call("await", 20, "cancelled", message="m")) == []
        assert broken(*record, call("await", 19, "cancelled", message="m")) == ["stopped"]

    def test_a_turn_commits_only_within_its_grace(self):
        done = *sends("m"), TURN, *end("m", m=1)
        assert broken(*done, stop(grace=18)) == []
        assert broken(*done, stop(grace=17)) == ["stopped"]

    def test_an_interrupt_without_a_grace_has_cancelled_a_message(self):
        done = *sends("m"), attempt(1, "m"), *end("m", m=1)
        assert broken(*done, stop(11.2, found=False)) == []
        assert broken(*done, stop(11.2)) == ["stopped"]

    def test_a_cancelled_message_does_not_become_done(self):
        done = *sends("m"), attempt(1, "m"), *end("m", m=1)
        assert broken(*done, call("await", 12, "cancelled", message="m")) == ["stopped"]

    def test_a_stopped_turn_leaves_no_save(self):
        assert broken(*self.stopped, call("applied", 101, "m")) == ["once"]

    def test_a_stopped_turn_leaves_no_result(self):
        unended = changed(unknown(TURN), end=math.inf)
        record = *sends("m"), unended, stop(), inspected()
        assert broken(*record, call("endings", 100, {"m": ("cancelled", None)})) == []
        assert broken(*record, call("endings", 100, {"m": ("cancelled", 1)})) == ["stopped"]

    def test_a_stopped_turn_sends_nothing_even_if_that_is_stopped_too(self):
        record = *sends("m"), attempt(1, "m", sent=["n"]), stop(11), stop(20), inspected()
        leaked = inspected(message="n", began=[2]), *end("", m="cancelled", n="cancelled")
        assert broken(*record, *leaked) == ["once"]

    @pytest.mark.parametrize("change", [{"began": [1, 2]}, {"steps": "new"}, {"chunks": ["c"]}])
    def test_a_cancelled_message_gains_no_attempt_step_or_chunk(self, change):
        assert broken(*self.stopped, inspected(101)) == []
        assert broken(*self.stopped, inspected(101, **change)) == ["stopped"]

    def test_an_interrupted_message_gets_no_further_attempt_within_its_grace(self):
        record = *sends("m"), TURN, stop(message="m", grace=99), *end("", m="cancelled")
        record += (inspected(began=[1, 2]),)
        assert broken(*record, inspected(13, state="running", began=[1, 2])) == []
        assert broken(*record, inspected(13, state="running", began=[1])) == ["stopped"]

    def test_turns_that_outlast_their_stop_are_counted(self):
        assert tally(self.stopped)["stopped turns that went on"] == 1
        assert tally([*CANCELLED, stop(31)])["stopped turns that went on"] == 0
