"""The inbox: messages a second, the delay of one, and a turn as the store grows."""

import multiprocessing
import random
import statistics
import threading
import time
from collections import defaultdict
from datetime import timedelta
from functools import partial
from queue import SimpleQueue
from uuid import uuid4

import django

from benchmarks.harness.timing import WARM_UP, Call, Timing, expect, interleaved, summary
from benchmarks.speed import payloads
from benchmarks.speed.queues import QUEUES, Queue
from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.inbox import Inbox
from continuity.models import Marker, MessagePart
from continuity.store import ContinuityStore
from continuity.store.messages import parts, rows
from examples.takeover.transcript import Message

AGENTS = 40
SIZE = payloads.SIZES["4 KiB"]
COUNTER_SIZE = 8
# In seconds. It varies by more than a poll, so that no send comes at a lucky moment.
IDLE_FOR = 0.03, 0.06
LONGEST_WAIT = 120


def rates_and_delays(
    messages: list[Message], each_agent: int, rounds: int, repeats: int
) -> dict[str, tuple[float, Timing]]:
    """Each run has a process of its own, so that an idle rival's polling slows nobody."""
    state = next(payloads.growing(messages, SIZE))[COUNTER_SIZE:]
    rates: defaultdict[str, list[float]] = defaultdict(list)
    delays: defaultdict[str, list[float]] = defaultdict(list)
    for kind in QUEUES * repeats:
        with multiprocessing.get_context("spawn").Pool(1, django.setup) as process:
            rate, ms = process.apply(_measure, (kind, state, each_agent, rounds // repeats))
        rates[kind.name].append(rate)
        delays[kind.name] += ms
    return {name: (statistics.median(rates[name]), summary(delays[name])) for name in rates}


def _measure(
    kind: type[Queue], state: bytes, each_agent: int, rounds: int
) -> tuple[float, list[float]]:
    def count_one(agent: str, data: bytes) -> bytes:
        may_think.wait()
        return (int.from_bytes(data[:COUNTER_SIZE]) + 1).to_bytes(COUNTER_SIZE) + state

    def backlog(each: int) -> float:
        """Sending is not timed: the worker is held back until all is sent."""
        may_think.clear()
        for agent in agents * each:
            queue.send(agent)
        began = time.perf_counter()
        may_think.set()
        return (
            each * AGENTS / (max(commits.get(timeout=LONGEST_WAIT) for _ in agents * each) - began)
        )

    may_think, prefix = threading.Event(), f"{uuid4().hex}:"
    commits: SimpleQueue[float] = SimpleQueue()
    queue = kind(prefix, count_one, lambda: commits.put(time.perf_counter()))
    agents = [f"{prefix}{number}" for number in range(AGENTS)]
    for agent in agents:
        queue.set_state(agent, bytes(COUNTER_SIZE) + state)
    backlog(1)
    rate = backlog(each_agent)
    counts = {int.from_bytes(queue.state(agent)[:COUNTER_SIZE]) for agent in agents}
    expect(counts == {1 + each_agent}, f"{kind.name} did not apply each message once.")
    chance, delays = random.Random(0), []
    for _ in range(WARM_UP + rounds):
        time.sleep(chance.uniform(*IDLE_FOR))
        began = time.perf_counter()
        queue.send(chance.choice(agents))
        delays.append((commits.get(timeout=LONGEST_WAIT) - began) * 1000)
    return rate, delays[WARM_UP:]


def by_messages(few: int, rounds: int) -> dict[str, Timing]:
    """A send and its turn, among ended messages and a tenth as many timers."""

    def turn_in(alias: str, count: int) -> Call:
        def send_and_drain() -> None:
            inbox.send(f"agent:{chance.randrange(AGENTS)}", b"hello")
            expect(inbox.drain() == 1, "The turn did not run.")

        Database(alias, timeout=LONGEST_WAIT).write(partial(_fill, count))
        inbox, chance = Inbox(ContinuityStore(alias)), random.Random(0)
        inbox.handler("agent:")(lambda turn: turn.save((turn.load() or b"") + b"."))
        return send_and_drain

    sizes = {"few_messages": few, "many_messages": 10 * few}
    calls = {f"{count:,}": turn_in(alias, count) for alias, count in sizes.items()}
    return interleaved(rounds, lambda: calls)


def _fill(count: int, transaction: Transaction) -> None:
    now, made = transaction.now, []
    later = now + timedelta(days=1)
    ended = {"state": "done", "lane": rows.ENDED, "due_at": now, "ended_at": now}
    timer = {"state": "waiting", "lane": rows.TIMER, "due_at": later}
    for number in range(count):
        key = {"id": uuid4().hex, "identity": f"agent:{number % AGENTS}", "message_id": str(number)}
        made.append(
            rows.new(**key, number=number, sent_at=now, **(ended if number % 10 else timer))
        )
    rows.insert(transaction, made)
    payload = parts.encode(b"hello")
    transaction.rows(MessagePart).bulk_create(
        MessagePart(identity=row.identity, message=row.id, slot=parts.DATA, payload=payload)
        for row in made
    )
    timers = (row for row in made if row.lane == rows.TIMER)
    transaction.rows(Marker).bulk_create(
        Marker(identity=t.identity, ready_at=to_epoch_ms(later)) for t in timers
    )
