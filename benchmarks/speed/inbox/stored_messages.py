"""A send and its turn in two stores, one with ten times the messages of the other."""

import random
from datetime import timedelta

from benchmarks.harness.timing import Call, Timing, expect, interleaved
from benchmarks.speed import growth
from benchmarks.speed.inbox.traffic import AGENTS
from continuity.inbox import Inbox
from continuity.models import InboxMessage, Marker, MessagePart
from continuity.store import ContinuityStore

# So many messages are really sent, and then copied. One of them is a timer, and the others end.
ORIGINALS = 10


def compare(few: int, rounds: int) -> dict[str, Timing]:
    sizes = {"few_messages": few, "many_messages": growth.FACTOR * few}
    calls = {f"{count:,}": _turn_among(count, alias) for alias, count in sizes.items()}
    return interleaved(rounds, lambda: calls)


def _turn_among(count: int, alias: str) -> Call:
    def send_and_drain() -> None:
        inbox.send(f"agent:{chance.randrange(AGENTS)}", b"hello")
        expect(inbox.drain() == 1, "The turn did not run.")

    inbox, chance = Inbox(ContinuityStore(alias)), random.Random(0)
    inbox.handler("agent:")(lambda turn: turn.save((turn.load() or b"") + b"."))
    for _ in range(ORIGINALS - 1):
        inbox.send(growth.FIRST, b"hello")
    inbox.send(growth.FIRST, b"hello", delay=timedelta(days=1))
    inbox.drain()
    changes = {
        "identity": f"'agent:' || mod(n, {AGENTS})",
        "message_id": "md5(message_id || n)",
        "message": "md5(message || n)",
    }
    copies = count // ORIGINALS - 1
    growth.copy_rows(alias, InboxMessage, copies, {**changes, "id": "md5(id || n)"})
    for model in (MessagePart, Marker):
        growth.copy_rows(alias, model, copies, changes)
    growth.settle(alias)
    expect(InboxMessage.objects.using(alias).count() == count, "The store was not filled.")
    return send_and_drain
