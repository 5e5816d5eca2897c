"""Replacing a named timer that has been pushed back many times, against replacing a new one."""

from functools import partial
from itertools import count

from benchmarks.harness.timing import Call, Timing, expect, interleaved
from benchmarks.speed import growth
from continuity.inbox import Inbox, Turn
from continuity.models import InboxMessage, Marker
from continuity.store import ContinuityStore

ALIAS, OLD = "pushed_timers", "chat:old"


def compare(pushes: int, rounds: int) -> tuple[growth.Comparison, int]:
    """Also returns how many markers the old timer has left. Only autovacuum tidies the store."""

    def push_back(turn: Turn) -> None:
        turn.send(turn.identity, b"idle", name="idle", delay=3600)

    def by_send(identity: str) -> None:
        inbox.send(identity, b"idle", name="idle", delay=3600)

    def in_a_turn(identity: str) -> None:
        inbox.send(identity, b"hello")
        expect(inbox.drain() == 1, "The turn did not run.")

    def timed(way: str) -> dict[str, Timing]:
        def next_round() -> dict[str, Call]:
            in_a_turn(new := next(new_identities))
            return {"new": partial(ways[way], new), f"after {pushes:,}": partial(ways[way], OLD)}

        return interleaved(rounds, next_round)

    inbox, new_identities = Inbox(ContinuityStore(ALIAS)), map("chat:{}".format, count())
    inbox.handler("chat:")(push_back)
    ways = {"a message whose turn replaces it": in_a_turn, "a send that replaces it": by_send}
    for _ in range(pushes):
        in_a_turn(OLD)
    timings = {way: timed(way) for way in ways}
    timers = InboxMessage.objects.using(ALIAS).filter(identity=OLD, name="idle")
    expect(timers.count() > pushes, "The timer was not pushed back.")
    expect(timers.filter(state="waiting").count() == 1, "Not exactly one timer is left.")
    return timings, Marker.objects.using(ALIAS).filter(identity=OLD).count()
