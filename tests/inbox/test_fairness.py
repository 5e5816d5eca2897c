"""Who runs next: the rotation, handlers' limits, and pauses."""

import random
import threading
import time
from collections import Counter

import pytest

from continuity import testing
from continuity.errors import InvalidRequest
from continuity.inbox import Inbox
from continuity.inbox.claimer import Claimer
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import Claim, HandlerOptions, queues_of
from continuity.protocol.waiting import Poll
from continuity.waking.subscriptions import NOTHING, Subscription
from tests.support.concurrency import LONGEST_WAIT, eventually, in_threads
from tests.support.inbox import append, ended, send, states, working
from tests.support.waiting import somebody_is_waiting

pytestmark = pytest.mark.by_database

HOUR_MS = 3_600_000


def fill(inbox, identities, each=1):
    for identity in identities:
        send(inbox, *map(str, range(each)), identity=identity)


def handler(prefix="job:", ttl_ms=HOUR_MS, **limits):
    return HandlerOptions(prefix, 12, ttl_ms, **limits)


def claimed(backend, *handlers, limit=100):
    turns = backend_of(backend).run(Claim(f"w{random.random()}", handlers, limit)).turns
    return sorted(each.grant.identity for each in turns)


def has_work(backend, *handlers):
    subscriptions = [Subscription.to_work(each.key()) for each in queues_of(handlers)]
    return [state != NOTHING for state in backend_of(backend).run(Poll(subscriptions)).states]


def test_turns_go_round_handlers_then_groups_then_identities(inbox):
    order = []
    for prefix in ("job:", "chat:"):
        inbox.handler(prefix)(lambda turn: order.append(turn.identity))
    fill(inbox, ["job:acme:1", "job:acme:2", "job:acme:3", "job:globex:1"], each=2)
    fill(inbox, ["chat:7", "chat:8"])
    inbox.drain()
    assert " ".join(order).replace("job:", "") == (
        "chat:7 acme:1 chat:8 globex:1 acme:2 globex:1 acme:3 acme:1 acme:2 acme:3"
    )


@pytest.mark.parametrize("is_drained", [True, False])
@pytest.mark.parametrize("late", ["chat:7", "job:aaa:1", "job:globex:1"])
def test_a_backlog_of_many_identities_delays_a_newcomer_by_two_turns_at_most(
    local, late, is_drained
):
    def handle(turn):
        order.append(turn.identity)
        if len(order) == 5:
            turn.send(late, b"", message_id="m")
        elif turn.identity == late:
            local.pause("")

    order = []
    local.handler("job:")(handle)
    local.handler("chat:")(handle)
    fill(local, [f"job:acme:{number}" for number in range(70)])
    if is_drained:
        local.drain()
    else:
        with working(local, concurrency=1):
            eventually(local.list_pauses)
    assert order.index(late) <= 7


@pytest.mark.parametrize("seed", range(3))
def test_every_identity_gets_one_turn_before_any_of_its_group_gets_a_second(local, seed):
    chance, order = random.Random(seed), []
    names = {"".join(chance.choices("ab:;0", k=chance.randint(1, 4))) for _ in range(40)}
    local.handler("")(lambda turn: order.append(turn.identity))
    local.handler("a:")(lambda turn: order.append(turn.identity))
    fill(local, names, each=2)
    assert local.drain() == 2 * len(names)
    for start in ("b:", ":", "a:a:"):
        group = [each for each in order if each.startswith(start)]
        assert group[: len(group) // 2] == sorted(set(group))


def test_a_limit_counts_the_turns_of_all_workers_and_costs_no_attempt(inbox, backend):
    fill(inbox, [f"job:{number}" for number in range(5)])
    limited = handler(limit=3)
    assert len(claimed(backend, limited, limit=2)) == 2
    assert (has_work(backend, limited), len(claimed(backend, limited))) == ([True], 1)
    assert (has_work(backend, limited), claimed(backend, limited)) == ([False], [])
    assert Counter((each.state, each.attempts) for each in inbox.list_messages()) == {
        ("running", 1): 3,
        ("waiting", 0): 2,
    }


def test_a_group_limit_holds_back_only_the_group_that_has_reached_it(inbox, backend):
    fill(inbox, ["job:acme", *(f"job:acme:{number}" for number in range(40))])
    limited = handler(group_limit=2)
    assert claimed(backend, limited) == ["job:acme", "job:acme:0"]
    assert has_work(backend, limited) == [False]
    fill(inbox, ["job:acme2:1", "job:zeta:1"])
    assert has_work(backend, limited) == [True]
    assert claimed(backend, limited) == ["job:acme2:1", "job:zeta:1"]


def test_a_nested_handlers_turns_are_outside_the_outer_handlers_limit(local, store):
    fill(local, ["job:a", "job:b", "job:vip:1", "job:vip:2", "job:vip:3", "job:z"])
    handlers = handler(""), handler(limit=2), handler("job:vip:", limit=2)
    assert claimed(store, *handlers) == ["job:a", "job:b", "job:vip:1", "job:vip:2"]
    assert has_work(store, *handlers) == [False] * 3


def test_a_dead_or_superseded_turn_stops_counting(local, store):
    fill(local, ["job:1", "job:2"])
    assert claimed(store, handler(ttl_ms=100, limit=1)) == ["job:1"]
    (second,) = eventually(lambda: claimed(store, handler(limit=1)))
    assert claimed(store, handler(limit=1)) == []
    testing.take_over(second)
    assert len(claimed(store, handler(limit=1))) == 1


def test_claims_at_the_same_moment_stay_within_the_limits(local, store):
    def claim_until_full(_):
        while has_work(store, limited)[0]:
            claimed(store, limited, limit=2)

    limited = handler(limit=7, group_limit=2)
    fill(local, [f"job:{group}:{number}" for group in "abcd" for number in range(6)])
    in_threads(6, claim_until_full)
    running = Counter(each.identity[:5] for each in local.list_messages(state="running"))
    assert sorted(running.values()) == [1, 2, 2, 2]


def test_two_workers_share_a_limit_and_go_round_the_groups(backend):
    def handle(turn):
        with lock:
            inside.add(turn.identity)
            most.append(len(inside))
        time.sleep(0.02)
        inside.remove(turn.identity)

    lock, inside, most = threading.Lock(), set(), []
    first, second = Inbox(backend), Inbox(backend)
    for each in (first, second):
        each.handler("job:", limit=2)(handle)
    fill(first, [f"job:{group}:{number}" for group in "abc" for number in range(4)], each=2)
    with working(first), working(second):
        eventually(lambda: len(list(first.list_messages(state="done"))) == 24)
    assert (max(most), len(most)) == (2, 24)


@pytest.mark.parametrize("name", ["limit", "group_limit"])
@pytest.mark.parametrize("value", [0, 1.5, "2", True])
def test_a_bad_limit_is_refused_by_name(local, name, value):
    with pytest.raises(InvalidRequest, match=f"^{name} "):
        local.handler("", **{name: value})


def test_a_pause_holds_back_its_prefix_and_lets_a_running_turn_finish(inbox, backend):
    @inbox.handler("job:")
    def handle(turn):
        inbox.pause("job:acme:")

    fill(inbox, ["job:acme:1", "job:acme:2", "job:acme2", "job:zeta"], each=2)
    assert (inbox.drain(), states(inbox, "job:acme:2")) == (4, {"0": "waiting", "1": "waiting"})
    assert (inbox.drain("job:acme:1"), has_work(backend, handler())) == (0, [False])
    inbox.resume("job:acme:")
    assert (inbox.drain(), states(inbox, "job:acme:1")) == (1, {"0": "done", "1": "waiting"})


def test_a_worker_goes_on_after_a_resume_and_after_a_pauses_duration(inbox):
    inbox.handler("")(append)
    inbox.pause("a")
    inbox.pause("b", 0.5)
    fill(inbox, "ab")
    with working(inbox):
        assert (ended(inbox, "0", "b").state, states(inbox)) == ("done", {"0": "waiting"})
        inbox.resume("a")
        assert ended(inbox, "0").state == "done"


def test_a_worker_makes_no_claims_for_work_that_is_paused_or_at_its_limit(
    inbox, backend, monkeypatch
):
    claims, real = [], Claimer.claim
    monkeypatch.setattr(Claimer, "claim", lambda *given: claims.append(1) or real(*given))
    inbox.handler("")(append)
    inbox.handler("job:", limit=1)(append)
    fill(inbox, ["job:1", "job:2", "paused"])
    inbox.pause("paused")
    claimed(backend, handler(), limit=1)
    with working(inbox):
        eventually(lambda: somebody_is_waiting(backend), LONGEST_WAIT)
        time.sleep(0.6)
    assert len(claims) == 1


def test_another_prefixs_due_timer_is_not_work_for_this_one(inbox, backend):
    send(inbox, "t", identity="theirs:1", delay=0.001)
    time.sleep(0.01)
    assert has_work(backend, handler("mine:")) == [False]
    assert has_work(backend, handler("theirs:")) == [True]
