"""While many schedules fall due at once, chats go on between the batches of ticks."""

import pytest

from continuity import testing
from continuity.models import InboxMessage
from continuity.store.messages import ticks
from tests.support.concurrency import eventually
from tests.support.inbox import working
from tests.support.many_schedules import DATA, NAME, add_schedules

pytestmark = [pytest.mark.by_database, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

CHAT_TURNS = 4


def ticks_sent():
    return InboxMessage.objects.filter(name=NAME).count()


def start_chat(inbox):
    """Returns a list for how many ticks each turn has seen. Every other message is a timer."""

    @inbox.handler("chat")
    def chat(turn):
        seen.append(ticks_sent())
        if len(seen) < CHAT_TURNS:
            turn.send("chat", b"next", delay=0.001 if len(seen) % 2 else 0)

    seen = []
    inbox.send("chat", b"first")
    return seen


def handle_ticks(inbox):
    handled = []
    inbox.handler("digest:")(lambda turn: handled.append((turn.identity, turn.message.data)))
    return handled


def assert_each_sent_once(count):
    sent = InboxMessage.objects.filter(name=NAME).values_list("identity", flat=True)
    assert sorted(sent) == sorted(f"digest:{number}" for number in range(count))


def test_drain_runs_a_chat_between_the_batches_of_10000_ticks_that_it_has_no_handler_for(local):
    add_schedules(range(10_000), due_in_ms=0)
    seen = start_chat(local)
    assert local.drain() == CHAT_TURNS
    assert 0 < seen[-1] <= 2 * CHAT_TURNS * ticks.AT_ONCE
    assert_each_sent_once(10_000)


def test_drain_runs_a_chat_between_the_turns_of_ticks(local):
    count = 2 * ticks.AT_ONCE
    add_schedules(range(count), due_in_ms=0)
    handled, seen = handle_ticks(local), start_chat(local)
    assert local.drain() == count + CHAT_TURNS
    in_order = InboxMessage.objects.order_by("started_at").values_list("identity", flat=True)
    assert list(in_order[: count // 2]).count("chat") == len(seen) == CHAT_TURNS
    assert sorted(handled) == sorted((f"digest:{number}", DATA) for number in range(count))


@pytest.mark.parametrize("has_handler", [False, True], ids=["unhandled", "handled"])
def test_run_ends_a_chat_before_it_has_sent_all_ticks_and_then_sends_the_rest(local, has_handler):
    add_schedules(range(count := 1500), due_in_ms=0)
    handled, seen = handle_ticks(local) if has_handler else [], start_chat(local)
    with working(local):
        eventually(lambda: len(seen) == CHAT_TURNS)
        for some in range(0, count + 1, 100):
            eventually(lambda some=some: ticks_sent() >= some)
    assert 0 < seen[-1] < count
    assert bool(handled) == has_handler
    assert_each_sent_once(count)


def test_an_idle_worker_sends_every_batch_of_ticks_that_it_has_no_handler_for(local):
    seen = start_chat(local)
    with working(local):
        eventually(lambda: len(seen) == CHAT_TURNS)
        add_schedules(range(count := 3 * ticks.AT_ONCE), due_in_ms=300)
        eventually(lambda: ticks_sent() >= count)
    assert_each_sent_once(count)


def test_a_batch_gives_each_tick_its_own_data_whether_that_is_small_or_large(local):
    handled = handle_ticks(local)
    sizes = 0, 1, ticks.SMALL_DATA // 2, ticks.SMALL_DATA, 100_000
    wanted = {f"digest:{size}": b"x" * size for size in sizes}
    for identity, data in wanted.items():
        local.schedule(identity, NAME, data, cron="@yearly")
    testing.advance(366 * 86_400)
    assert local.drain() == len(sizes)
    assert dict(handled) == wanted
