"""Claims and grouped commits on a node that another node overtakes."""

from functools import partial

import pytest

from continuity.protocol.calls import backend_of
from continuity.protocol.claims import Claim, HandlerOptions
from continuity.protocol.messages import Send
from continuity.protocol.turns import EndTurns, HandedBack
from tests.inbox.test_groups import begin, commit, end_together
from tests.support.inbox import claim, ending, send, state_of, states

pytestmark = [pytest.mark.cluster, pytest.mark.galera]

HOUR_MS = 3_600_000


def claimed(site):
    turns = claim(site.store, f"a worker on {site.alias}").turns
    return [(each.grant.identity, each.message.message_id) for each in turns]


def claim_under(limits, site, identity):
    """Of one identity, so that two claims share no fence, and only the limit can stop one."""
    handler = HandlerOptions("job:", 12, HOUR_MS, **limits)
    asked = Claim(f"for {identity}", [handler], 1, identity=identity, may_be_a_repeat=False)
    return len(backend_of(site.store).run(asked).turns)


@pytest.mark.parametrize("is_first_claim", [True, False], ids=["first claim", "later claim"])
@pytest.mark.parametrize("option", ["limit", "group_limit"])
def test_a_limit_holds_between_claims_on_two_nodes(slow, other, option, is_first_claim):
    take = partial(claim_under, {option: 1 if is_first_claim else 2})
    for number in range(3):
        send(slow.inbox, "m", identity=f"job:acme:{number}")
    assert is_first_claim or take(slow, "job:acme:0")
    with slow.overtaken(partial(take, other, "job:acme:1")) as first:
        second = take(slow, "job:acme:2")
    assert (first, second) == ([1], 0)
    assert states(other.inbox, "job:acme:2") == {"m": "waiting"}


def test_a_claim_on_another_node_does_not_use_up_the_limit_of_another_group(slow, other):
    take = partial(claim_under, {"group_limit": 1})
    for identity in ("job:acme:1", "job:globex:1"):
        send(slow.inbox, "m", identity=identity)
    with slow.overtaken(partial(take, other, "job:acme:1")) as first:
        second = take(slow, "job:globex:1")
    assert (first, second) == ([1], 1)


@pytest.mark.parametrize("at", ["FOR UPDATE", "UPDATE `continuity_inboxmessage`"])
@pytest.mark.parametrize("overtaken", "abc")
def test_a_group_commits_all_but_the_turn_that_another_node_takes_over(sites, overtaken, at):
    slow, other, third = sites
    grants = begin(slow.inbox, slow.store, "abc")
    group = [commit(grant, outbox=[Send("z", name, b"")]) for name, grant in grants.items()]
    with slow.overtaken(partial(other.store.revoke_lease, overtaken, fencing_token=1), at):
        answers = dict(zip(grants, end_together(slow.store, group), strict=True))
    others = sorted({*"abc"} - {overtaken})
    assert answers == dict.fromkeys(others, "done") | {overtaken: "StaleFencingToken"}
    for site in (slow, third):
        assert [each for each in "abc" if state_of(site.store, each)] == others
        assert [each for each in "abc" if site.inbox.get(each, "m").result] == others
        assert states(site.inbox, overtaken) == {"m": "running"}
        assert sorted(states(site.inbox, "z")) == others


def test_a_group_that_is_repeated_on_another_node_commits_once(slow, other):
    grants = begin(slow.inbox, slow.store, "ab")
    group = [commit(grant, outbox=[Send("z", name, b"")]) for name, grant in grants.items()]
    with slow.overtaken(partial(backend_of(other.store).run, EndTurns(group))) as first:
        second = backend_of(slow.store).run(EndTurns(group))
    assert [*first, second] == [["done", "done"]] * 2
    assert len(list(other.store.list_history(grants["a"].record.session_id))) == 1
    assert sorted(states(other.inbox, "z")) == ["a", "b"]


@pytest.mark.parametrize("at", ["FOR UPDATE", "DELETE `continuity_marker`"])
def test_a_commit_that_settles_its_marker_loses_no_send_from_another_node(slow, other, at):
    done = commit(begin(slow.inbox, slow.store, "a")["a"])
    with slow.overtaken(partial(send, other.inbox, "n"), at):
        assert backend_of(slow.store).run(EndTurns([done])) == ["done"]
    assert claimed(other) == [("a", "n")]


def test_two_nodes_that_settle_one_identity_do_not_remove_all_its_markers(slow, other):
    """The slow node removes the old marker, and the other node keeps only that one."""

    def send_claim_and_hand_back():
        send(other.inbox, "m")
        [turn] = claim(other.store).turns
        backend_of(other.store).run(ending(HandedBack(), token=turn.grant.fencing_token))

    slow.store.acquire_leases(["a"], "worker", ttl=3600)
    slow.store.revoke_lease("a", fencing_token=1)
    send(slow.inbox, "cancelled")
    slow.inbox.cancel("a", "cancelled")
    with slow.overtaken(send_claim_and_hand_back, at="DELETE `continuity_marker`"):
        turns = claimed(slow)
    assert turns + claimed(other) == [("a", "m")]
