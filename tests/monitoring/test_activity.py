"""Since when an identity has been held, and when it last wrote."""

from datetime import UTC, datetime

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from continuity.contrib.langgraph import ContinuitySaver
from continuity.inbox import Inbox
from continuity.models import Fence, activity
from tests.support.ageing import DAY, HOUR, let_pass
from tests.support.calls import acquire, bind, delete_snapshot, expire, renew, save

pytestmark = pytest.mark.by_database


def idle():
    rows = Fence.objects.filter(activity.held_but_idle(datetime.now(UTC), HOUR))
    return sorted(rows.values_list("pk", flat=True))


def hours_since(time):
    at = Fence.objects.values_list(time, flat=True).get()
    return at and round((datetime.now(UTC) - at) / HOUR)


def in_fenced(store, info):
    with store.fenced("a", fencing_token=1):
        pass


@pytest.mark.parametrize(
    "write",
    [
        lambda store, info: save(store, 2),
        lambda store, info: bind(store),
        lambda store, info: delete_snapshot(store, info.revision, 1),
        lambda store, info: store.delete_continuity_record("a", fencing_token=1),
        in_fenced,
    ],
)
def test_every_write_ends_the_idle_time_and_a_renewal_does_not(store, write):
    grant = acquire(store)
    bind(store)
    info = save(store)
    let_pass(DAY)
    renew(store, grant)
    assert (idle(), hours_since(activity.LAST_WROTE)) == (["a"], 24)
    write(store, info)
    assert idle() == []
    assert (hours_since(activity.HELD_SINCE), hours_since(activity.LAST_WROTE)) == (24, 0)


def test_a_checkpoint_is_a_write(store):
    saver = ContinuitySaver()
    with saver.hold("thread") as held:
        let_pass(DAY)
        assert len(idle()) == 1
        config = {"configurable": {**held.config["configurable"], "checkpoint_ns": ""}}
        saver.put(config, empty_checkpoint(), {}, {})
        assert idle() == []


def test_a_turns_steps_and_its_commit_are_writes(store):
    inbox, seen = Inbox(store), []

    @inbox.handler("a")
    def handle(turn):
        for write in (lambda: turn.step("pay", str), turn.take_more):
            let_pass(DAY)
            seen.append(idle())
            write()
            seen.append(idle())
        let_pass(DAY)

    inbox.send("a", b"hello")
    inbox.drain()
    assert seen == [["a"], [], ["a"], []]
    assert (hours_since(activity.HELD_SINCE), hours_since(activity.LAST_WROTE)) == (None, 0)


@pytest.mark.parametrize("identities", [["a"], ["a", "b"]])
def test_an_agent_that_has_just_woken_is_not_idle(store, identities):
    save(store)
    let_pass(DAY)
    store.acquire_leases(identities, "worker")
    assert idle() == []
    let_pass(DAY)
    assert idle() == identities
    expire("a")
    assert idle() == identities[1:]
