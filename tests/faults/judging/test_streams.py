"""The checker on what readers got. A violation stands beside the nearest sound record."""

import pytest

from tests.faults.judging.rules import tally
from tests.faults.judging.test_attempts import attempt, end, sends
from tests.faults.judging.test_rules import broken, call, unknown

RESET = "reset"


def stream(*chunks, state):
    """Without a state, the reader has not got to the end."""
    logged = [[RESET, None] if each == RESET else ["data", each] for each in chunks]
    return logged + [["end", state]] * bool(state)


def read(*chunks, message="m", state="done", when=50, resumed=0):
    result = {"stream": stream(*chunks, state=state), "resumed": resumed}
    return call("read", when, result, message=message)


def emitted(when, chunk, token=1):
    return call("emitted", when, message="m", token=token, chunk=chunk)


RETRIED = (
    *sends("m", "n"),
    *(attempt(1, "m", chunks=["dead"]), attempt(2, "m", "n", chunks=["a", "b"])),
    *end("m n", m=2, n=2),
)


@pytest.mark.parametrize("message", ["m", "n"], ids=["the turn's message", "a taken message"])
class TestFinishedStream:
    @pytest.mark.parametrize("before", [[], ["dead", RESET], ["dead", RESET, "a", RESET]])
    def test_a_reader_has_the_committed_chunks_after_its_last_reset(self, message, before):
        assert broken(*RETRIED, read(*before, "a", "b", message=message)) == []

    @pytest.mark.parametrize(
        "chunks",
        [["dead", "a", "b"], ["dead"], ["a"], ["b", "a"], ["a", "a", "b"], ["a", "b", RESET], []],
        ids=str,
    )
    def test_any_other_chunks_are_a_violation(self, message, chunks):
        assert broken(*RETRIED, read(*chunks, message=message)) == ["streams"]

    def test_a_stream_ends_in_the_state_of_its_message(self, message):
        assert broken(*RETRIED, read("a", "b", message=message, state="failed")) == ["streams"]


def test_a_reader_that_did_not_get_to_the_end_may_have_a_dead_attempts_chunks():
    assert broken(*RETRIED, read("dead", state=None), unknown(read("dead"))) == []


def test_no_reader_gets_what_was_emitted_after_a_later_attempt_began():
    seen = read("dead", RESET, "a", "b")
    assert broken(*RETRIED, emitted(11.9, "dead"), seen) == []
    assert broken(*RETRIED, emitted(12.1, "dead"), read("a", "b")) == []
    assert broken(*RETRIED, emitted(12.1, "dead"), seen) == ["fence"]


def test_no_reader_gets_what_was_emitted_after_a_revoke():
    record = *RETRIED, call("revoked", 11.2, message="m", token=1), read("dead", RESET, "a", "b")
    assert broken(*record, emitted(11.1, "dead")) == []
    assert broken(*record, emitted(11.3, "dead")) == ["fence"]


def test_only_finished_streams_with_chunks_are_counted():
    uncounted = read(), read("a", RESET, state=None, resumed=1)
    counts = tally([*uncounted, read("a"), read("a", resumed=2), read("dead", RESET, "a")])
    kinds = "streams read", "streams resumed by cursor", "streams with a reset"
    assert [counts[each] for each in kinds] == [3, 1, 1]
