"""Whatever is replaced, retried or cancelled, each message runs when it is due, and no sooner."""

import random
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction

from continuity import testing
from continuity.db.instants import to_epoch_ms
from continuity.inbox import RetryLater
from continuity.models import Marker
from tests.support.inbox import append, claim, fail, send, state_of
from tests.support.stops import commit

pytestmark = pytest.mark.by_database

HOUR = 3600
STEPS = 100


def markers():
    return sorted(Marker.objects.values_list("ready_at", flat=True))


def due_times(inbox):
    return sorted(to_epoch_ms(each.due_at) for each in inbox.list_messages(state="waiting"))


@pytest.mark.parametrize("step", [60, 0, -60], ids=["later", "as far", "sooner"])
def test_a_timer_that_is_replaced_again_and_again_has_one_marker(local, step):
    for number in range(10):
        local.send("a", b"", name="idle", delay=HOUR + number * step)
        assert markers() == due_times(local)


def test_a_timer_that_callers_transactions_push_back_has_one_marker(local):
    local.handler("a")(append)
    for number in range(5):
        with transaction.atomic():
            local.send("a", b"", name="idle", delay=HOUR + number)
    if connection.vendor == "mysql":
        assert local.drain() == 0
    assert markers() == due_times(local)


def test_timers_that_each_turn_pushes_back_have_one_marker_each(local):
    @local.handler("a")
    def handle(turn):
        turn.send("a", b"", name="idle", delay=HOUR)
        turn.send("a", b"", name="close", delay=2 * HOUR)

    for _ in range(5):
        local.send("a", b"")
        assert (local.drain(), markers()) == (1, due_times(local))
    assert len(markers()) == 2


def test_a_timer_that_is_pushed_back_during_a_turn_has_one_marker_after_it(local, store):
    send(local, "m")
    claim(store)
    for number in range(5):
        local.send("a", b"", name="idle", delay=HOUR + number)
    commit(store)
    assert markers() == due_times(local)


def test_pushing_a_timer_past_one_that_shares_its_marker_does_not_delay_that(local, store):
    local.handler("a")(append)
    send(local, "old", name="idle", delay=HOUR)
    send(local, "passed", delay=2 * HOUR)
    Marker.objects.latest("ready_at").delete()

    send(local, "new", name="idle", delay=3 * HOUR)

    testing.advance(2 * HOUR)
    assert (local.drain(), state_of(store)) == (1, b"passed")


def test_pushing_back_a_timer_that_shares_a_retrys_marker_does_not_delay_the_retry(local):
    @local.handler("a")
    def handle(turn):
        raise RetryLater(HOUR)

    send(local, "m")
    local.drain()
    send(local, "old", name="idle", at=local.get("a", "m").due_at)
    Marker.objects.latest("id").delete()

    send(local, "new", name="idle", delay=2 * HOUR)

    testing.advance(HOUR)
    assert local.drain() == 1


@dataclass
class Pending:
    """Times are in whole hours, so that the time which a test takes decides nothing."""

    message_id: str
    plan: str
    name: str | None
    due: int
    order: tuple[bool, int]
    has_begun: bool = False


class Model:
    """One identity's inbox."""

    def __init__(self):
        self.now, self.sent, self.pending, self.failed = 0, 0, [], []
        self.postponed = None

    def send(self, message_id, plan, name, hours, has_at=False):
        self.cancel_named(name)
        self.sent += 1
        # Each `at` is counted from before the test began.
        order = not has_at, self.sent
        self.pending.append(Pending(message_id, plan, name, self.now + hours, order))

    def cancel_named(self, name):
        named = [each for each in self.pending if name and each.name == name and not each.has_begun]
        for each in named:
            self.pending.remove(each)
        return bool(named)

    def cancel(self, message):
        self.pending.remove(message)
        if message is self.postponed:
            self.postponed = None

    def retry(self):
        self.sent += 1
        self.pending.append(message := self.failed.pop())
        message.due, message.order = self.now, (True, self.sent)
        return message.message_id

    def drain(self):
        ran = []
        while self.pending:
            first = self.postponed or min(self.pending, key=lambda each: (each.due, each.order))
            if first.due > self.now:
                break
            ran.append(first.message_id)
            is_first_turn, first.has_begun = not first.has_begun, True
            if is_first_turn and first.plan == "postpone":
                self.postponed, first.due = first, self.now + 2
                continue
            self.cancel(first)
            if is_first_turn and first.plan == "fail":
                self.failed.append(first)
            elif first.plan == "push back":
                self.send(f"{first.message_id}+", "commit", "idle", 2)
        return ran


@pytest.mark.parametrize("seed", range(5))
def test_random_sends_retries_and_cancels_run_each_message_exactly_when_it_is_due(local, seed):
    @local.handler("", attempts=1)
    def handle(turn):
        message_id, plan = turn.message.message_id, turn.message.data.decode()
        is_first_turn = message_id not in begun
        begun.add(message_id)
        ran[turn.identity].append(message_id)
        if is_first_turn and plan == "postpone":
            raise RetryLater(2 * HOUR)
        if is_first_turn and plan == "fail":
            fail(turn)
        if plan == "push back":
            turn.send(turn.identity, "commit", message_id=f"{message_id}+", name="idle", delay=7200)

    def send_one(identity, model, message_id):
        plan = rng.choice(["commit", "postpone", "fail", "push back"])
        name, hours = rng.choice(["idle", "idle", "other", None, None]), rng.randrange(5)
        # Messages with the same `at` are due in the same millisecond, and may share a marker.
        has_at = bool(hours) and rng.random() < 0.6
        when = {"at": start + timedelta(hours=hours)} if has_at else {"delay": hours * HOUR}
        with rng.choice([nullcontext, nullcontext, transaction.atomic])():
            local.send(identity, plan, message_id=message_id, name=name, **when)
        model.send(message_id, plan, name, hours, has_at)

    def advance(hours):
        testing.advance(hours * HOUR)
        for each in models.values():
            each.now += hours

    def drain():
        ran.update({identity: [] for identity in models})
        local.drain()
        assert ran == {identity: model.drain() for identity, model in models.items()}

    rng, models, ran, begun = random.Random(seed), {"a": Model(), "b": Model()}, {}, set()
    start = datetime.now(UTC) - timedelta(minutes=1)
    for step in range(STEPS):
        model = models[identity := rng.choice("aaab")]
        match rng.choices(["send", "id", "name", "retry", "advance", "drain"], [9, 2, 1, 2, 2, 4]):
            case ["send"]:
                send_one(identity, model, str(step))
            case ["id"] if model.pending:
                model.cancel(message := rng.choice(model.pending))
                assert local.cancel(identity, message.message_id)
            case ["name"]:
                assert local.cancel(identity, name="idle") == model.cancel_named("idle")
            case ["retry"] if model.failed:
                assert local.retry(identity, model.retry())
            case ["advance"]:
                advance(1)
            case ["drain"]:
                drain()
    while any(model.pending for model in models.values()):
        advance(1)
        drain()
    assert (len(begun) >= 10, due_times(local), markers()) == (True, [], [])
