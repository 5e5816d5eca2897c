"""take_more(): a message ends with a turn only if that turn's last attempt received it."""

import asyncio
import tracemalloc
from functools import partial

import pytest
from django.db.models import F

from continuity import testing
from continuity.errors import Corruption
from continuity.models import InboxMessage, MessagePart
from continuity.store.messages import removal, taking
from tests.factories import AccessGrantFactory
from tests.support.api import Caller, result_of
from tests.support.inbox import append, attempt_twice, claim, fail, send, state_of, states
from tests.support.stored import KEY, damage, run

pytestmark = pytest.mark.by_database

MIB = 1024**2


def ids(messages):
    return "".join(each.message_id for each in messages)


def test_each_take_gives_the_same_messages_in_every_attempt_and_they_end_together(inbox, store):
    @inbox.handler("")
    def handle(turn):
        if turn.message.data != b"1":
            return append(turn)
        taken = [[each.data for each in turn.take_more(limit)] for limit in (1, 100, 100)]
        takes.append(taken)
        turn.save(b"123")
        return fail(turn) if len(takes) == 1 else b"reply"

    takes = []
    send(inbox, "1", "2", "3")
    send(inbox, "t", delay=3600)
    inbox.drain()
    send(inbox, "4")
    assert not inbox.cancel("a", "2")
    testing.make_due("a")
    inbox.drain()
    assert takes == [[[b"2"], [b"3"], []]] * 2
    together = [inbox.get("a", each) for each in "123"]
    assert {(each.state, each.attempts, each.result) for each in together} == {
        ("done", 2, b"reply")
    }
    assert state_of(store) == b"1234t"


@pytest.mark.parametrize("then", ["retry", "cancel", "prune"])
def test_followers_fail_with_their_leader_and_are_retried_or_cancelled_with_it(inbox, store, then):
    @inbox.handler("", attempts=1)
    def handle(turn):
        turn.save(b"".join(each.data for each in (turn.message, *turn.take_more())))
        assert not broken

    broken = True
    send(inbox, "1", "2")
    inbox.drain()
    assert states(inbox) == {"1": "failed", "2": "failed"}
    assert len(list(store.list_events(kind="message_failed"))) == 2
    run("verify")
    broken = False
    if then == "retry":
        send(inbox, "0")
        assert inbox.retry("a", "2")
        assert (inbox.drain(), state_of(store), set(states(inbox).values())) == (2, b"12", {"done"})
    elif then == "cancel":
        assert inbox.cancel("a", "1")
        assert states(inbox) == {"1": "cancelled", "2": "cancelled"}
    else:
        assert "Removed 0 failed" in run("prune", "--failed-older-than", "1h").out
        assert "remove 2 failed" in run("prune", "--failed-older-than", "0s", "--dry-run").out
        assert "Removed 2 failed" in run("prune", "--failed-older-than", "0s").out
        assert (states(inbox), MessagePart.objects.count()) == ({}, 0)
    run("verify")


def test_a_damaged_message_fails_by_itself(inbox, store):
    @inbox.handler("", attempts=1)
    def handle(turn):
        for each in (turn.message, *turn.take_more()):
            turn.save((turn.load() or b"") + each.data)

    send(inbox, "1", "2", "3", "4")
    damage(MessagePart, pk=MessagePart.objects.order_by("pk")[2].pk)
    assert (inbox.drain(), state_of(store)) == (3, b"124")
    (failed,) = inbox.list_messages(state="failed")
    assert "The data of message '3' does not match its checksum" in failed.error


def test_messages_that_the_retry_did_not_take_go_back_to_the_front_in_order(inbox, store):
    @inbox.handler("")
    def handle(turn):
        seen.append((turn.message.message_id, turn.message.attempts, turn.message.error))
        calls = {1: 6, 2: 3}[turn.message.attempts] if turn.message.data == b"0" else 0
        taken = [each for _ in range(calls) for each in turn.take_more(1)]
        if calls == 6:
            send(inbox, "7")
            fail(turn)
        turn.save((turn.load() or b"") + ids([turn.message, *taken]).encode() + b" ")
        return turn.message.data

    seen = []
    send(inbox, *"0123456")
    attempt_twice(inbox)
    assert state_of(store) == b"0123 4 5 6 7 "
    assert seen[2:] == [(each, 1, None) for each in "4567"]
    assert b"".join(inbox.get("a", each).result for each in "01234567") == b"00004567"
    run("verify")


def test_a_message_that_the_last_attempt_did_not_take_does_not_fail_with_it(inbox):
    @inbox.handler("", attempts=2)
    def handle(turn):
        if turn.message.data == b"1":
            takes.append([ids(turn.take_more(1)) for _ in range(next(calls))])
            assert len(takes) == 3

    takes, calls = [], iter([2, 1, 2])
    send(inbox, *"123")
    attempt_twice(inbox)
    assert states(inbox) == {"1": "failed", "2": "failed", "3": "done"}
    inbox.retry("a", "1")
    inbox.drain()
    assert takes == [["2", "3"], ["2"], ["2", ""]]
    run("verify")


def test_a_take_that_was_cancelled_has_handed_nothing_over(local, monkeypatch):
    @local.handler("")
    async def handle(turn):
        def take_and_cancel(*args):
            loop.call_soon_threadsafe(task.cancel)
            return take(*args)

        seen.append(turn.message.message_id)
        if len(seen) == 1:
            loop, take = asyncio.get_running_loop(), taking.take
            monkeypatch.setattr(taking, "take", take_and_cancel)
            await asyncio.wait([task := asyncio.create_task(turn.atake_more())])
            seen.append(task.cancelled())

    seen = []
    send(local, *"12")
    local.drain()
    assert seen == ["1", True, "2"]


# MariaDB's default max_allowed_packet is too small for these.
@pytest.mark.only_on("postgresql", "sqlite")
@pytest.mark.parametrize("keys", [[], [KEY]], ids=["plain", "encrypted"])
@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([8 * MIB, 8 * MIB, 1], [2, 1]), ([8 * MIB, 8 * MIB + 1], [1, 1]), ([17 * MIB, 1], [1, 1])],
    ids=["exactly", "a byte more", "one too large"],
)
def test_a_take_hands_over_at_most_16_mib_and_at_least_one_message(
    local, configure, keys, sizes, expected
):
    configure(MAX_MESSAGE_BYTES=17 * MIB, ENCRYPTION_KEYS=keys)
    local.handler("")(lambda turn: counts.extend(map(len, iter(turn.take_more, []))))
    counts = []
    for size in (0, *sizes):
        local.send("a", bytes(size))
    assert (local.drain(), counts) == (1, expected)


def test_the_servers_memory_for_a_take_does_not_grow_with_the_backlog(local, store):
    def peak_of_take(identity, backlog):
        send(local, "m", identity=identity)
        for _ in range(backlog):
            local.send(identity, bytes(MIB))
        (turn,) = claim(store, identity, prefix=identity).turns
        take = partial(caller.private, fencing_token=turn.grant.fencing_token, call=1, limit=100)
        tracemalloc.start()
        try:
            assert len(result_of(take(f"turns/{identity}/m/more/"))) == 16
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    caller = Caller(AccessGrantFactory(level="write").user)
    assert peak_of_take("b", 16) * 1.1 > peak_of_take("a", 100)


def test_a_shared_result_is_stored_once_and_removed_with_all_its_messages(local, monkeypatch):
    local.handler("")(lambda turn: ids(turn.take_more()).encode())
    send(local, *"123")
    local.drain()
    assert [local.get("a", each).result for each in "123"] == [b"23"] * 3
    assert MessagePart.objects.filter(slot="result").count() == 1
    run("verify")
    InboxMessage.objects.update(ended_at=F("ended_at") - 8 * 86_400_000)
    send(local, "1")
    assert list(InboxMessage.objects.values_list("state", flat=True)) == ["waiting"]
    send(local, *"23")
    local.drain()
    InboxMessage.objects.update(ended_at=F("ended_at") - 8 * 86_400_000)
    monkeypatch.setattr(removal, "_sweep_at", {})
    monkeypatch.setattr(removal, "AT_ONCE", 1)
    local.drain()
    run("verify")


def test_a_missing_result_is_corruption_for_every_message_that_shares_it(local):
    local.handler("")(lambda turn: ids(turn.take_more()).encode())
    send(local, *"12")
    local.drain()
    MessagePart.objects.filter(slot="result").delete()
    with pytest.raises(Corruption, match="The result of message '2' is missing"):
        local.get("a", "2")
    assert "The result of message '2' is missing" in run("verify", fails=True).err
