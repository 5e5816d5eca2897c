"""Chunks and stops on a node that another node overtakes."""

from functools import partial

import pytest

from continuity.errors import StaleFencingToken
from continuity.protocol.calls import backend_of
from continuity.protocol.frames import frame
from continuity.protocol.streams import REFUSED, STORED, Append, AppendToStreams
from continuity.protocol.turns import Piece
from tests.inbox.test_groups import begin, commit, end_together
from tests.support.inbox import claim, state_of, states

pytestmark = [pytest.mark.cluster, pytest.mark.galera]

EARLY = frame(b"early")


def append(site, piece):
    [answer] = backend_of(site.store).run(AppendToStreams([Append("a", "m", 1, piece)]))
    return answer


def chunks(site):
    return [each.data for each in site.inbox.stream("a", "m", timeout=0) if each.kind == "data"]


@pytest.mark.parametrize("at", ["FOR UPDATE", "INTO `continuity_messagepart`"])
@pytest.mark.parametrize("how", ["revoke", "stop"])
def test_a_chunk_is_refused_once_another_node_has_raised_the_fence(sites, how, at):
    slow, other, _ = sites
    begin(slow.inbox, slow.store, "a")
    assert append(slow, Piece(0, EARLY)) == STORED
    rivals = {
        "revoke": partial(other.store.revoke_lease, "a", fencing_token=1),
        "stop": partial(other.inbox.interrupt, "a", grace=0),
    }
    with slow.overtaken(rivals[how], at) as raised:
        answer = append(slow, Piece(len(EARLY), frame(b"late")))
    assert (raised, answer) == ([True], REFUSED)
    assert [chunks(site) for site in sites] == [[b"early"]] * 3


@pytest.mark.parametrize("at", ["FOR UPDATE", "UPDATE `continuity_inboxmessage`"])
def test_a_stop_on_another_node_holds_against_a_commit(sites, at):
    slow, other, _ = sites
    done = commit(begin(slow.inbox, slow.store, "a")["a"])
    with slow.overtaken(partial(other.inbox.interrupt, "a", "m", grace=0), at) as stopped:
        answers = end_together(slow.store, [done])
    assert (stopped, answers) == ([True], [StaleFencingToken.__name__])
    for site in sites:
        assert states(site.inbox) == {"m": "cancelled"}
        assert not state_of(site.store)
        assert not site.inbox.get("a", "m").result
        assert not claim(site.store).turns
