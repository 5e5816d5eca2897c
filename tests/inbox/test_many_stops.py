"""A worker hears of all of its stops through one subscription, however many there are."""

import asyncio

import pytest
from django.db import transaction

from continuity.inbox import Inbox
from continuity.models import InboxMessage, PendingStop
from tests.support.concurrency import eventually
from tests.support.inbox import send, states, working
from tests.support.stops import LONG, end_grace
from tests.support.waiting import subscribed_kinds


@pytest.mark.slow
def test_a_thousand_turns_are_stopped_at_once(inbox, local):
    @inbox.handler("", ttl=LONG)
    async def handle(turn):
        began.append(turn.identity)
        try:
            async with turn.until_interrupted():
                await asyncio.sleep(LONG)
            heard.append(turn.identity)
            await asyncio.sleep(LONG)
        except asyncio.CancelledError:
            cancelled.append(turn.identity)
            raise

    began, heard, cancelled, names = [], [], [], [f"agent{n}" for n in range(1000)]
    with transaction.atomic():
        for each in names:
            send(local, "m", identity=each)
    with working(inbox, concurrency=len(names), grace=0):
        eventually(lambda: len(began) == len(names))
        with transaction.atomic():
            assert all(local.interrupt(each, grace=LONG) for each in names)
        eventually(lambda: len(heard) == len(names))
        end_grace()
        eventually(lambda: len(cancelled) == len(names) and not PendingStop.objects.exists())

    assert InboxMessage.objects.filter(state="cancelled").count() == len(names)


@pytest.mark.slow
def test_drains_over_http_share_one_long_poll(connect, proxy):
    inbox = Inbox(client := connect(proxy.port))

    @inbox.handler("a")
    def handle(turn):
        eventually(lambda: subscribed_kinds(client) and proxy.count("waiting/poll"))

    for name in "123":
        send(inbox, name)
        inbox.drain()

    # Equal requests, of which the client keeps one open at a time.
    assert len({each.body for each in proxy.requests if "waiting/poll" in each.line}) == 1
    assert set(states(inbox).values()) == {"done"}
