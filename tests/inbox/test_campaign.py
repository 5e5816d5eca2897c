"""Every message, sent twice, changes its agent once and in order, whatever happens to workers.

CAMPAIGN=2000 sends at least that many messages.
"""

import asyncio
import itertools
import logging
import os
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
from django.db import OperationalError
from urllib3.connection import HTTPConnection

from continuity.client import ContinuityClient
from continuity.client.backend import HttpBackend
from continuity.errors import Unavailable
from continuity.inbox import Inbox
from continuity.models import InboxMessage
from continuity.protocol.turns import EndTurns
from continuity.store import ContinuityStore
from devtools.processes import Process
from tests.faults.judging.groups import tally
from tests.faults.recording import Log, Reader, now
from tests.faults.traffic.groups import log_commits
from tests.faults.traffic.traps import GroupTrap
from tests.support.concurrency import LONGEST_WAIT, in_background, other_process
from tests.support.inbox import state_of
from tests.support.servers import api_url
from tests.support.stored import run

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

MESSAGES = int(os.environ.get("CAMPAIGN", "120"))
AGENTS = [f"{kind}:{number}" for kind in ("sync", "async") for number in range(10)]
TTL = 1
WORKERS = 3
# In seconds. Turns end on these ticks, and so commit in groups.
TICK = 0.15
FAULTS = "frozen in a group", "killed in a group", "frozen", "killed"


def work(pipe):
    def some_ticks():
        return -now() % TICK + random.choice([0, TICK])

    def handle(turn):
        turn.step("count", len)
        turn.save((turn.load() or b"") + turn.message.data + b" ")
        time.sleep(some_ticks())

    async def ahandle(turn):
        taken = turn.message, *await turn.atake_more(2)
        turn.save((await turn.aload() or b"") + b"".join(each.data + b" " for each in taken))
        await asyncio.sleep(some_ticks())

    logging.disable(logging.ERROR)
    server, directory = pipe.recv()
    store = ContinuityClient(*server) if server else ContinuityStore()
    (spring_before_a_groups_reply if server else GroupTrap.install)(GroupTrap(directory))
    log_commits(store, Log(directory, os.getpid()))
    inbox = Inbox(store)
    inbox.handler("sync:", attempts=1000, ttl=TTL)(handle)
    inbox.handler("async:", attempts=1000, ttl=TTL)(ahandle)
    inbox.run(concurrency=6)


def spring_before_a_groups_reply(trap):
    """The group's transaction is in the server, so a client stops once it has sent the request."""

    def run(backend, operation):
        sending.turns = operation.turns if isinstance(operation, EndTurns) else ()
        return unwatched(backend, operation)

    def getresponse(connection):
        if len(turns := getattr(sending, "turns", ())) > 1:
            trap.spring(turns)
        return read_reply(connection)

    sending = threading.local()
    unwatched, HttpBackend.run = HttpBackend.run, run
    read_reply, HTTPConnection.getresponse = HTTPConnection.getresponse, getresponse


def send_all_twice(inbox, faults):
    """Returns how many each agent got. It goes on until a group has been frozen and killed."""
    for number in range(MESSAGES):
        if number >= MESSAGES // len(AGENTS):
            # Further rounds come slowly, or a long backlog would be left to work off.
            time.sleep(TTL)
            if faults["killed in a group"]:
                return number
        for agent in AGENTS * 2:
            while True:
                # A frozen worker may have SQLite's lock.
                with suppress(Unavailable):
                    inbox.send(agent, b"%d" % number, message_id=str(number))
                    break
    raise AssertionError("No worker has been caught in a group.")


@pytest.mark.parametrize("way", ["store", "client"])
def test_each_message_is_applied_once_and_in_order(store, local, way, request, tmp_path):
    def start_worker():
        worker = Process()
        worker.pid, pipe = stack.enter_context(other_process(work))
        pipe.send((server, tmp_path))
        return worker

    def is_unfinished():
        assert time.monotonic() < give_up_at, "some messages never ended"
        with suppress(OperationalError):
            return not sending.done() or InboxMessage.objects.exclude(state="done").exists()
        return True

    def stop_in_a_group():
        """Returns the worker, or None if the messages have run out."""
        trap.set()
        while not (victim := next(filter(Process.has_stopped, workers), None)):
            if not is_unfinished():
                return None
            time.sleep(0.05)
        log.note("struck", "", {"turns": trap.caught()})
        return victim

    def stop_anywhere():
        time.sleep(chance.uniform(0.2, 0.6))
        (victim := chance.choice(workers)).freeze()
        return victim

    server, sender = None, local
    if way == "client":
        port = request.getfixturevalue("port_of")("gunicorn")
        server = api_url(port), request.getfixturevalue("api_token")
        sender = Inbox(request.getfixturevalue("connect")(port))
    chance, faults = random.Random(15), Counter()
    trap, log = GroupTrap(tmp_path), Log(tmp_path, "test")
    give_up_at = time.monotonic() + 2 * LONGEST_WAIT + MESSAGES / 2
    with ExitStack() as stack:
        workers = [start_worker() for _ in range(WORKERS)]
        sending = stack.enter_context(in_background(lambda: send_all_twice(sender, faults)))
        for fault in itertools.takewhile(lambda _: is_unfinished(), itertools.cycle(FAULTS)):
            if not (victim := stop_in_a_group() if "group" in fault else stop_anywhere()):
                break
            faults[fault] += 1
            if "killed" in fault:
                victim.kill()
                workers[workers.index(victim)] = start_worker()
            else:
                time.sleep(1.3 * TTL)
                victim.thaw()
    expected = b"".join(b"%d " % number for number in range(sending.result()))
    assert {state_of(store, agent) for agent in AGENTS} == {expected}
    repeated = sum(message.attempts > 1 for message in local.list_messages())
    calls = Reader(tmp_path).catch_up()
    groups = tally(*([c for c in calls if c.name == name] for name in ("end", "struck")))
    sent = sending.result() * len(AGENTS)
    print(f"{sent} messages, {dict(faults)}, {repeated} with more than one attempt, {groups}")
    assert repeated
    assert groups["groups committed"]
    assert groups["groups struck"] == faults["frozen in a group"] + faults["killed in a group"] >= 2
    run("verify")
