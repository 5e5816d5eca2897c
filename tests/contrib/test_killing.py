"""The kill harness passes a loop that is right, and catches each mistake in it."""

import pytest

pytestmark = pytest.mark.slow


def test_a_loop_that_records_its_decisions_survives_a_kill_at_each_point(kills_survived):
    assert kills_survived("by_hand", "store", "refunds") >= 16


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("unrecorded reply", "A recorded reply was asked for again"),
        ("question twice", "The conversation is .* and not"),
        ("other order", "got a receipt that is not its own"),
        ("new key", "more keys than there are calls"),
    ],
)
def test_the_kill_harness_catches_a_mistake(kills_survived, mistake, complaint):
    with pytest.raises(AssertionError, match=f"\n *AssertionError: .*{complaint}"):
        kills_survived("by_hand", "store", "refunds", mistake)
