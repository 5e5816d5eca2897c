"""Every message, sent twice, changes its agent once and in order, whatever happens to workers.

CAMPAIGN=2000 sends that many messages.
"""

import asyncio
import logging
import os
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
from django.db import OperationalError

from continuity.client import ContinuityClient
from continuity.errors import Unavailable
from continuity.inbox import Inbox
from continuity.models import InboxMessage
from continuity.store import ContinuityStore
from tests.support.concurrency import LONGEST_WAIT, in_background, other_process
from tests.support.inbox import state_of
from tests.support.servers import api_url
from tests.support.stored import run

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

MESSAGES = int(os.environ.get("CAMPAIGN", "200"))
AGENTS = [f"{kind}:{number}" for kind in ("sync", "async") for number in range(10)]
TTL = 1
WORKERS = 3


def work(pipe):
    def handle(turn):
        time.sleep(random.uniform(0, 0.3))
        turn.step("count", len)
        turn.save((turn.load() or b"") + turn.message.data + b" ")

    async def ahandle(turn):
        await asyncio.sleep(random.uniform(0, 0.3))
        taken = turn.message, *await turn.atake_more(2)
        turn.save((await turn.aload() or b"") + b"".join(each.data + b" " for each in taken))

    logging.disable(logging.ERROR)
    server = pipe.recv()
    inbox = Inbox(ContinuityClient(*server) if server else ContinuityStore())
    inbox.handler("sync:", attempts=1000, ttl=TTL)(handle)
    inbox.handler("async:", attempts=1000, ttl=TTL)(ahandle)
    inbox.run(concurrency=4)


def send_all_twice(inbox):
    for number in range(MESSAGES // len(AGENTS)):
        for agent in AGENTS * 2:
            while True:
                # A frozen worker may have SQLite's lock.
                with suppress(Unavailable):
                    inbox.send(agent, b"%d" % number, message_id=str(number))
                    break


@pytest.mark.parametrize("way", ["store", "client"])
def test_each_message_is_applied_once_and_in_order(store, local, way, request):
    def start_worker():
        pid, pipe = stack.enter_context(other_process(work))
        pipe.send(server)
        return pid

    def is_unfinished():
        with suppress(OperationalError):
            return not sending.done() or InboxMessage.objects.exclude(state="done").exists()
        return True

    server, sender = None, local
    if way == "client":
        port = request.getfixturevalue("port_of")("gunicorn")
        server = api_url(port), request.getfixturevalue("api_token")
        sender = Inbox(request.getfixturevalue("connect")(port))
    chance, faults = random.Random(15), Counter()
    give_up_at = time.monotonic() + 2 * LONGEST_WAIT + MESSAGES / 2
    with ExitStack() as stack:
        pids = [start_worker() for _ in range(WORKERS)]
        sending = stack.enter_context(in_background(lambda: send_all_twice(sender)))
        while is_unfinished():
            assert time.monotonic() < give_up_at, "some messages never ended"
            time.sleep(chance.uniform(0.2, 0.6))
            victim, fault = chance.randrange(WORKERS), ("frozen", "killed")[faults.total() % 2]
            faults[fault] += 1
            os.kill(pids[victim], signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
            if fault == "killed":
                pids[victim] = start_worker()
            else:
                time.sleep(1.3 * TTL)
                os.kill(pids[victim], signal.SIGCONT)
    each = MESSAGES // len(AGENTS)
    expected = b"".join(b"%d " % number for number in range(each))
    assert {state_of(store, agent) for agent in AGENTS} == {expected}
    repeated = sum(message.attempts > 1 for message in local.list_messages())
    print(f"{MESSAGES} messages, {dict(faults)}, {repeated} with more than one attempt")
    assert repeated
    run("verify")
