"""A stop on one node, and its turn on another."""

from functools import partial

import pytest

from continuity.errors import StaleFencingToken
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import HandedBack, RecordStep, TakeMore
from tests.support.inbox import ending, send, states
from tests.support.stops import LONG, begin, commit

pytestmark = [pytest.mark.cluster, pytest.mark.galera]


@pytest.mark.parametrize(
    "write",
    [commit, lambda store: backend_of(store).run(RecordStep("a", "m", 1, "step", b"1"))],
    ids=["commit", "step"],
)
def test_a_turn_that_a_stop_on_another_node_overtakes_changes_nothing(slow, other, write):
    begin(slow.inbox, slow.store)
    stop = partial(other.inbox.interrupt, "a", grace=0)
    with slow.overtaken(stop), pytest.raises(StaleFencingToken):
        write(slow.store)
    assert states(other.inbox) == {"m": "cancelled"}


@pytest.mark.parametrize("grace", [0, LONG])
def test_a_stop_that_a_commit_on_another_node_overtakes_changes_nothing(slow, other, grace):
    begin(slow.inbox, slow.store)
    with slow.overtaken(partial(commit, other.store)):
        assert slow.inbox.interrupt("a", "m", grace=grace) is False
    assert states(other.inbox) == {"m": "done"}


def test_a_turn_that_is_handed_back_during_an_interrupt_on_another_node_is_cancelled(slow, other):
    begin(slow.inbox, slow.store)
    with slow.overtaken(partial(other.inbox.interrupt, "a", grace=LONG)):
        assert backend_of(slow.store).run(ending(HandedBack())) == "cancelled"


def test_a_stop_puts_back_a_message_that_is_taken_on_another_node_meanwhile(slow, other):
    begin(slow.inbox, slow.store, "first")
    send(slow.inbox, "second")
    with slow.overtaken(partial(backend_of(other.store).run, TakeMore("a", "m", 1, 2, 1))):
        assert slow.inbox.interrupt("a", grace=0) is True
    assert states(other.inbox) == {"m": "cancelled", "first": "waiting", "second": "waiting"}
