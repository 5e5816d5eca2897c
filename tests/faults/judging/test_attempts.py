"""The checker on attempts that differ. A violation stands beside the nearest sound record."""

import pytest

from tests.faults.judging.messages import fingerprint
from tests.faults.judging.rules import tally
from tests.faults.judging.test_rules import broken, call


def sends(*messages):
    return [call("send", at, message=each, delay=0) for at, each in enumerate(messages)]


def attempt(token, *handed, sent=(), cancelled=(), chunks=()):
    sent = [("x", each) for each in sent]
    did = {"loaded": fingerprint(b""), "handed": handed, "sent": sent, "cancelled": cancelled}
    return call("turn", 10 + token, did | {"chunks": list(chunks)}, message=handed[0], token=token)


def end(applied, **endings):
    """Each message has the token of the attempt that it ended with, or else its state."""
    states = {m: ("done", t) if isinstance(t, int) else (t, None) for m, t in endings.items()}
    return call("applied", 100, applied), call("endings", 100, states)


class TestTakingMore:
    retried = *sends("m", "n"), attempt(1, "m", "n"), attempt(2, "m")

    def test_a_message_that_only_a_failed_attempt_took_needs_a_turn_of_its_own(self):
        assert broken(*self.retried, attempt(3, "n"), *end("m n", m=2, n=3)) == []
        assert broken(*self.retried, *end("m", m=2, n=2)) == ["lost", "handed"]

    def test_a_message_that_the_committing_attempt_took_ends_with_it(self):
        assert broken(*self.retried, *end("m n", m=1, n=1)) == []
        assert broken(*self.retried, *end("m n", m=1, n="waiting")) == ["once"]

    def test_a_done_message_has_the_result_of_its_own_turn(self):
        assert "handed" in broken(*self.retried, attempt(3, "n"), *end("m n", m=2, n=2))

    def test_the_state_is_what_the_committing_attempt_saved(self):
        assert broken(*self.retried, attempt(3, "n"), *end("m n", m=2, n="waiting")) == ["once"]

    def test_messages_that_were_put_back_are_counted(self):
        took = call("took", 11, message="m", token=1, messages=["n"])
        for token, count in ((1, 0), (2, 1)):
            counts = tally([*self.retried, took, *end("", m=token)])
            assert counts["taken messages put back"] == count


class TestSendsAndCancels:
    def test_only_the_committing_attempts_sends_arrive(self):
        both = *sends("m"), attempt(1, "m", sent=["early"]), attempt(2, "m", sent=["late"])
        late = *both, attempt(3, "late")
        assert broken(*late, *end("m late", m=2, late=3)) == []
        assert broken(*both, *end("m", m=2)) == ["lost"]
        leaked = attempt(4, "early"), *end("m late early", m=2, late=3, early=4)
        assert broken(*late, *leaked) == ["once"]

    def test_only_the_committing_attempts_cancels_count(self):
        timer_set = *sends("m", "n"), attempt(1, "m", sent=["t"])
        record = *timer_set, attempt(2, "n", cancelled=["t"]), attempt(3, "n"), attempt(4, "t")
        assert broken(*record, *end("m n", m=1, n=2, t="cancelled")) == []
        assert broken(*record, *end("m n t", m=1, n=3, t=4)) == []
        assert broken(*record, *end("m n t", m=1, n=2, t=4)) == ["cancels"]
        assert broken(*record, *end("m n", m=1, n=3, t="cancelled")) == ["lost", "cancels"]

    def test_a_cancel_spares_a_message_that_its_turn_took(self):
        record = *sends("m", "n"), attempt(1, "m", sent=["t"])
        took_it = attempt(2, "n", "t", cancelled=["t"])
        assert broken(*record, took_it, *end("m n t", m=1, n=2, t=2)) == []


class TestFailing:
    gave_up = *sends("m", "n"), call("gave up", 11, message="m", token=1, messages=["m"])

    def failed(self, applied, **endings):
        return call("applied", 100, applied), call("endings", 100, endings)

    def test_a_message_fails_only_with_an_attempt_that_raised_fail(self):
        for token, rules in ((1, []), (2, ["failed"]), (None, ["failed"])):
            endings = self.failed("n", m=("failed", token), n=("done", 3))
            assert broken(*self.gave_up, attempt(3, "n"), *endings) == rules

    def test_a_message_that_the_failing_attempt_was_not_handed_does_not_fail(self):
        assert broken(*self.gave_up, *self.failed("", m=("failed", 1), n=("failed", 1))) == [
            "failed"
        ]


class TestGroups:
    both = *sends("m"), attempt(1, "m"), attempt(2, "m")

    def group(self, when, token, answer):
        return call("end", when, ["done", answer], turns=[["unread", 1], ["x", token]])

    def test_a_turn_that_its_group_acknowledged_has_ended_its_message(self):
        assert broken(*self.both, self.group(11.6, 1, "locked"), *end("m", m=2)) == []
        assert broken(*self.both, self.group(11.6, 1, "done"), *end("m", m=2)) == ["lost"]

    def test_no_group_commits_a_turn_after_a_later_attempt_has_begun(self):
        assert broken(*self.both, self.group(13, 2, "done"), *end("m", m=2)) == []
        assert broken(*self.both, self.group(13, 1, "done"), *end("m", m=1)) == ["fence"]

    def test_a_group_may_be_repeated_after_the_next_turn_has_begun(self):
        record = *sends("m", "n"), attempt(1, "m"), attempt(2, "n"), self.group(13, 1, "done")
        assert broken(*record, self.group(11.6, 1, "done"), *end("m n", m=1, n=2)) == []

    def test_a_revoked_attempt_commits_nothing(self):
        record = *self.both, call("revoked", 11.2, message="m", token=1)
        assert broken(*record, *end("m", m=2)) == []
        assert broken(*record, *end("m", m=1)) == ["fence"]


def step(order=7, nth=0, message="m"):
    return [message, "refund", nth, [order]]


def effect(token, key, which):
    return call("effect", token, token=token, key=key, step=which)


def stepped(token, which, recorded_by, result_of=None):
    result = {"step": result_of or which, "token": recorded_by}
    return call("stepped", token, token=token, step=which, got=result)


@pytest.mark.parametrize("other", [step(order=8), step(nth=1), step(message="n")])
class TestOtherSteps:
    def test_steps_with_other_arguments_have_their_own_results(self, other):
        assert broken(stepped(1, step(), 1), stepped(2, other, 2)) == []
        assert broken(stepped(1, step(), 1), stepped(2, other, 1, step())) == ["arguments"]

    def test_steps_with_other_arguments_have_their_own_keys(self, other):
        assert broken(effect(1, "k", step()), effect(2, "l", other)) == []
        assert broken(effect(1, "k", step()), effect(2, "k", other)) == ["keys"]


class TestOneStep:
    def test_a_repeated_call_has_the_same_key(self):
        assert broken(effect(1, "k", step()), effect(2, "k", step())) == []
        assert broken(effect(1, "k", step()), effect(2, "l", step())) == ["keys"]

    def test_no_later_attempt_makes_a_recorded_call(self):
        assert broken(effect(1, "k", step()), stepped(2, step(), 2)) == []
        assert broken(effect(3, "k", step()), stepped(2, step(), 2)) == ["steps"]

    def test_a_recorded_result_stays(self):
        replayed = stepped(1, step(), 1), stepped(2, step(), 1)
        assert (broken(*replayed), tally(replayed)["steps replayed"]) == ([], 1)
        assert broken(stepped(1, step(), 1), stepped(2, step(), 2)) == ["steps"]
