"""Each reply and each tick comes exactly once, while workers are killed and frozen."""

import itertools
import json
import math
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import pytest
from django.db import OperationalError

from continuity.errors import Unavailable
from continuity.inbox import Inbox
from continuity.models import AwaitedReply, InboxMessage
from continuity.types import PENDING_STATES
from devtools.processes import Process
from tests.faults.recording import CLOCK_TOLERANCE, Reader
from tests.races.coordinators import AGENTS_EACH, STATE_AFTER, TRAPS, TTL, way_of, work
from tests.support.concurrency import LONGEST_WAIT, eventually, in_background, other_process
from tests.support.inbox import state_of
from tests.support.stored import run

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

COORDINATORS = [f"coordinator:{number}" for number in range(200)]
# By identity and name, the seconds between ticks. Each divides a minute.
PERIODS = {(f"clock:{n // 2}", f"tick-{n}"): (1, 2, 3, 5, 6)[n % 5] for n in range(50)}
WORKERS = 3
FAULTS = list(itertools.product(["frozen", "killed"], [*TRAPS, "anywhere"]))
# Each of that many faults comes with its share of the coordinators.
SHARES = 2 * len(FAULTS)
# In seconds. Only a store that has stopped for good takes so long.
PATIENCE = 10 * LONGEST_WAIT


class Workers:
    def __init__(self, stack, directory):
        self._stack, self._directory, self._chance = stack, directory, random.Random(30)
        self._running = [self._start() for _ in range(WORKERS)]
        self.faults = Counter()

    def strike(self, how, where, meanwhile=lambda: None):
        """Returns once the fault has hit, and its worker is thawed or replaced."""
        if where in TRAPS:
            (self._directory / where).touch()
        with in_background(meanwhile):
            if where in TRAPS:
                victim = eventually(self._stopped, PATIENCE)
            else:
                time.sleep(self._chance.uniform(0.2, 0.6))
                # The oldest has the most turns that only a fault can end.
                (victim := self._running[0]).freeze()
            self._running.remove(victim)
            if how == "killed":
                victim.kill()
                self._running.append(self._start())
            else:
                time.sleep(1.3 * TTL)
                victim.thaw()
                self._running.append(victim)
        self.faults[how, where] += 1

    def _stopped(self):
        return next(filter(Process.has_stopped, self._running), None)

    def _start(self):
        worker = Process()
        worker.pid, _ = self._stack.enter_context(other_process(partial(work, self._directory)))
        return worker


def persist(call, *arguments, **options):
    """A frozen worker may have a lock that the call needs."""
    give_up_at = time.monotonic() + PATIENCE
    while True:
        try:
            return call(*arguments, **options)
        except (Unavailable, OperationalError):
            if time.monotonic() > give_up_at:
                raise


@contextmanager
def operator(inbox, store):
    """Interrupts and erases the agents that are meant to end so."""

    def intervene():
        while not is_over.wait(0.2):
            with suppress(Unavailable):
                for each in list(inbox.list_messages(prefix="interrupted:", state="running")):
                    inbox.interrupt(each.identity, "q", grace=random.choice([0, 0.2]))
                for each in list(inbox.list_messages(prefix="erased:")):
                    store.erase(each.identity)

    is_over = threading.Event()
    with in_background(intervene):
        try:
            yield
        finally:
            is_over.set()


def is_any(prefix, states=PENDING_STATES, **lookups):
    found = InboxMessage.objects.filter(identity__startswith=prefix, state__in=states, **lookups)
    return persist(found.exists)


def await_none(prefix, **lookups):
    eventually(lambda: not is_any(prefix, **lookups), PATIENCE, every=0.1)


def test_coordinators_hear_once_from_each_agent_and_each_tick_is_sent_once(store, tmp_path):
    def begin(coordinators):
        for each in coordinators:
            persist(inbox.send, each, "ask", message_id="ask")

    def have_all_ticked():
        schedules = persist(lambda: list(inbox.list_schedules()))
        return all(each.next_at.timestamp() > due[each.identity, each.name] for each in schedules)

    inbox = Inbox(store)
    firsts = {
        key: inbox.schedule(*key, key[1], cron=f"*/{period} * * * * *").next_at.timestamp()
        for key, period in PERIODS.items()
    }
    with ExitStack() as stack, operator(inbox, store):
        workers = Workers(stack, tmp_path)
        for share, fault in zip(range(SHARES), itertools.cycle(FAULTS)):
            workers.strike(*fault, partial(begin, COORDINATORS[share::SHARES]))
            # Otherwise a slow machine would have all its faults before most of its work.
            await_none("coordinator:", message_id="ask", attempts=0)
        await_none("coordinator:", message_id="ask")
        for how in itertools.cycle(["killed", "frozen"]):
            eventually(lambda: is_any("lost:", ["running"]) or not is_any("lost:"), PATIENCE)
            if not is_any("lost:"):
                break
            workers.strike(how, "anywhere")
        # Every schedule has to go on after the last fault.
        due = {key: next_tick(time.time(), period) for key, period in PERIODS.items()}
        eventually(have_all_ticked, PATIENCE, every=0.2)
        for key in PERIODS:
            persist(inbox.unschedule, *key)
        # The agents come first, because their ends make messages for the coordinators.
        for prefix in ("done:", "failed:", "interrupted:", "erased:", "coordinator:", "clock:"):
            await_none(prefix)

    ends = check_replies(inbox, store)
    ticks = check_ticks(inbox, store, firsts, Reader(tmp_path).catch_up())
    retried = InboxMessage.objects.filter(crashes__gt=0).count()
    print(f"{dict(workers.faults)}, {retried} ran again after a fault, {dict(ends)}, {dict(ticks)}")
    assert ends.total() == len(COORDINATORS) * AGENTS_EACH
    assert ends.keys() >= STATE_AFTER.keys()
    assert retried
    assert not AwaitedReply.objects.exists()
    run("verify")


def check_replies(inbox, store):
    """Returns how many messages ended in each way."""
    asked, ends = set(), Counter()
    for coordinator in COORDINATORS:
        state = json.loads(state_of(store, coordinator))
        assert sorted(state["heard"]) == sorted(
            right_reply(inbox, store, a) for a in state["asked"]
        )
        stored = [each for each in inbox.list_messages(identity=coordinator) if each.in_reply_to]
        assert sorted(each.in_reply_to.identity for each in stored) == sorted(state["asked"])
        ends.update(how_it_ended(inbox, agent) for agent in state["asked"])
        asked.update(state["asked"])
    assert {each.identity for each in inbox.list_messages() if each.name == "job"} <= asked
    return ends


def right_reply(inbox, store, agent):
    message, saved = inbox.get(agent, "q"), state_of(store, agent)
    if (way := way_of(agent)) == "erased":
        assert (message, saved) == (None, None)
        return [agent, "q", "cancelled", "", None]
    assert (message.state, message.result) == (STATE_AFTER[way], saved)
    assert bool(saved) == (way == "done")
    if way == "done":
        return [agent, "q", "done", saved.decode(), None]
    assert message.error or message.state == "cancelled"
    return [agent, "q", message.state, "", message.error]


def how_it_ended(inbox, agent):
    if way_of(agent) != "lost":
        return way_of(agent)
    # A worker that is thawed before anybody has taken over may end its own attempt.
    return "lost" if inbox.list_attempts(agent, "q")[-1].outcome == "lost" else "failed"


def next_tick(after, period):
    return (after // period + 1) * period


def check_ticks(inbox, store, firsts, attempts):
    """A tick is missing only if the one before was sent after it, or had not begun by then."""
    begun, by_schedule, counts = defaultdict(lambda: math.inf), defaultdict(list), Counter()
    for each in attempts:
        begun[each.args["message"]] = min(begun[each.args["message"]], each.args["at"])
    for identity in {identity for identity, _ in PERIODS}:
        ticks = list(inbox.list_messages(identity=identity))
        applied = state_of(store, identity).decode().split()
        assert sorted(applied) == sorted(each.message_id for each in ticks)
        for each in ticks:
            by_schedule[identity, each.name].append(each)
    assert by_schedule.keys() == PERIODS.keys()
    for key, period in PERIODS.items():
        earliest = latest = following = firsts[key]
        for tick in by_schedule[key]:
            due_at, sent_at = tick.due_at.timestamp(), tick.sent_at.timestamp()
            assert due_at % period == 0, tick
            assert earliest <= due_at <= min(latest, sent_at), by_schedule[key]
            counts.update({"ticks": 1, "ticks after a gap": int(due_at > following)})
            following, earliest = due_at + period, next_tick(sent_at, period)
            latest = next_tick(begun[tick.message_id] + CLOCK_TOLERANCE, period)
    return counts
