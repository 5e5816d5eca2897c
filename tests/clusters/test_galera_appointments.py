"""Replies, named messages and schedules on a node that another node overtakes."""

from datetime import UTC, datetime
from functools import partial

import pytest

from continuity.errors import StaleFencingToken
from continuity.models import AwaitedReply, CronSchedule, MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import PromoteTimers
from continuity.protocol.messages import Send
from continuity.protocol.turns import Done
from tests.support.inbox import claim, ending, send, states

pytestmark = [pytest.mark.cluster, pytest.mark.galera]

HOUR = 3600
# So rare that no real tick comes during a test.
LEAP_DAYS = "0 3 29 2 *"
LAST_TICK = datetime(2024, 2, 29, 3, tzinfo=UTC)


def begin(site, identity):
    """Claims the identity's message "m"."""
    send(site.inbox, "m", identity=identity)
    [_] = claim(site.store, f"a worker for {identity}", prefix=identity).turns


def ask(site, asker):
    """Commits the asker's turn, which asks about the message "m" of "a"."""
    done = Done(None, [Send("a", "m", b"m", reply=True)], None)
    assert backend_of(site.store).run(ending(done, asker)) == "done"


def answer(site):
    return backend_of(site.store).run(ending(Done(None, (), b"result")))


def heard(site, asker):
    """Once the message has ended, and so nobody may still be waiting for it."""
    listed = [each for each in site.inbox.list_messages(identity=asker) if each.in_reply_to]
    assert not AwaitedReply.objects.using(site.alias).exists()
    replies = (site.inbox.get(asker, each.message_id) for each in listed)
    return [(each.in_reply_to.state, each.data) for each in replies]


def race(slow, other, overtaken, overtaking, at="FOR UPDATE"):
    with slow.overtaken(partial(overtaking, other), at):
        overtaken(slow)


ENDS = {
    "cancel": lambda site: site.inbox.cancel("a", "m"),
    "interrupt": lambda site: site.inbox.interrupt("a", "m", grace=0),
    "erasure": lambda site: site.store.erase("a"),
}
DONE, CANCELLED = ("done", b"result"), ("cancelled", b"")


class TestReplies:
    @pytest.fixture
    def asked(self, slow):
        begin(slow, "boss")
        ask(slow, "boss")

    @pytest.fixture
    def running(self, slow, asked):
        [_] = claim(slow.store, prefix="a").turns

    @pytest.mark.parametrize("end", ["interrupt", "erasure"])
    def test_a_commit_that_overtakes_another_end_gives_the_one_reply(
        self, slow, other, running, end
    ):
        race(slow, other, ENDS[end], answer)
        assert heard(other, "boss") == [DONE]

    @pytest.mark.parametrize("end", ["interrupt", "erasure"])
    def test_an_end_that_overtakes_a_commit_gives_the_one_reply(self, slow, other, running, end):
        with pytest.raises(StaleFencingToken):
            race(slow, other, answer, ENDS[end])
        assert heard(other, "boss") == [CANCELLED]

    @pytest.mark.parametrize("end", ["cancel", "erasure"])
    def test_a_cancel_that_another_end_overtakes_adds_no_reply(self, slow, other, asked, end):
        race(slow, other, ENDS["cancel"], ENDS[end])
        assert heard(other, "boss") == [CANCELLED]

    def test_a_cancel_that_a_whole_turn_overtakes_adds_no_reply(self, slow, other, asked):
        def run_turn(site):
            claim(site.store, prefix="a")
            answer(site)

        race(slow, other, ENDS["cancel"], run_turn)
        assert heard(other, "boss") == [DONE]

    @pytest.mark.parametrize("order", [1, -1], ids=["the ask overtakes", "the end overtakes"])
    def test_a_repeated_ask_that_races_with_a_commit_gets_one_reply(
        self, slow, other, running, order
    ):
        begin(slow, "second")
        race(slow, other, *[answer, partial(ask, asker="second")][::order])
        assert heard(other, "boss") == heard(other, "second") == [DONE]

    @pytest.mark.parametrize("end", ["cancel", "erasure"])
    def test_an_end_that_the_first_ask_overtakes_replies_to_it(self, slow, other, end):
        send(slow.inbox, "m")
        begin(slow, "boss")
        race(slow, other, ENDS[end], partial(ask, asker="boss"))
        assert heard(other, "boss") == [CANCELLED]

    @pytest.mark.parametrize("order", [1, -1], ids=["the erasure overtakes", "the end overtakes"])
    def test_an_asker_that_is_erased_during_the_end_keeps_no_reply(
        self, slow, other, running, order
    ):
        race(slow, other, *[answer, lambda site: site.store.erase("boss")][::order])
        assert (heard(other, "boss"), states(other.inbox)) == ([], {"m": "done"})
        assert not MessagePart.objects.using(other.alias).filter(slot="reply").exists()


def send_named(site, message_id):
    send(site.inbox, message_id, name="idle", delay=HOUR)


class TestNames:
    @pytest.mark.parametrize("earlier", [[], ["old"]], ids=["a new name", "a name in use"])
    def test_sends_on_two_nodes_leave_one_waiting_message_of_a_name(self, slow, other, earlier):
        for each in earlier:
            send_named(slow, each)
        with slow.overtaken(partial(send_named, other, "first"), at="continuity_mailbox"):
            send_named(slow, "second")
        replaced = dict.fromkeys([*earlier, "first"], "cancelled")
        assert states(other.inbox) == replaced | {"second": "waiting"}

    def test_a_cancel_by_name_finds_the_replacement_from_another_node(self, slow, other):
        send_named(slow, "old")
        with slow.overtaken(partial(send_named, other, "new")):
            assert slow.inbox.cancel("a", name="idle") is True
        assert states(other.inbox) == {"old": "cancelled", "new": "cancelled"}

    def test_a_send_does_not_replace_a_message_that_another_node_has_begun(self, slow, other):
        send(slow.inbox, "old", name="idle")
        with slow.overtaken(partial(claim, other.store), at="continuity_mailbox"):
            send_named(slow, "new")
        assert states(other.inbox) == {"old": "running", "new": "waiting"}


def set_schedule(site, data="digest"):
    return site.inbox.schedule("a", "digest", data, cron=LEAP_DAYS)


def make_due(site):
    CronSchedule.objects.using(site.alias).update(next_at=LAST_TICK, fire_at=LAST_TICK)


def send_ticks(site):
    backend_of(site.store).run(PromoteTimers())


def ticks(site):
    listed = site.inbox.list_messages(identity="a")
    return [(each.due_at, site.inbox.get("a", each.message_id).data) for each in listed]


class TestSchedules:
    @pytest.fixture
    def due(self, slow):
        set_schedule(slow)
        make_due(slow)

    def test_a_tick_that_two_nodes_find_due_is_sent_once(self, slow, other, due):
        def send_and_begin(site):
            # A tick that is still waiting would hide a second one.
            [_] = claim(site.store).turns

        race(slow, other, send_ticks, send_and_begin, at="continuity_cronschedule")
        assert ticks(slow) == ticks(other) == [(LAST_TICK, b"digest")]

    def test_no_tick_follows_an_unschedule_on_another_node(self, slow, other, due):
        race(slow, other, send_ticks, lambda site: site.inbox.unschedule("a", "digest"))
        assert ticks(other) == []

    @pytest.mark.parametrize("data", ["digest", "other data"])
    def test_a_schedule_that_is_set_on_two_nodes_at_once_is_stored_once(self, slow, other, data):
        with slow.overtaken(partial(set_schedule, other), at="continuity_mailbox") as first:
            second = set_schedule(slow, data)
        assert first == [second] == list(other.inbox.list_schedules())
        make_due(other)
        send_ticks(other)
        assert ticks(other) == [(LAST_TICK, data.encode())]
