"""Finding work among schedules that are not due, and a chat while many fall due at once."""

import random
import time
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from benchmarks.harness.timing import WARM_UP, Call, Timing, expect, interleaved
from benchmarks.speed import growth
from benchmarks.speed.inbox.queues import OurInbox
from benchmarks.speed.inbox.race import IDLE_FOR
from benchmarks.speed.inbox.traffic import LONGEST_WAIT, Traffic, Workload
from continuity.inbox import Inbox
from continuity.models import CronSchedule, InboxMessage, Mailbox, MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.waiting import Poll
from continuity.store import ContinuityStore
from continuity.waking.subscriptions import NOTHING, Subscription

PREFIX, NAME = "digest:", "weekly"


def add(alias: str, count: int) -> None:
    """One schedule is really set, and then copied for other identities."""
    Inbox(ContinuityStore(alias)).schedule(f"{PREFIX}0", NAME, b"tick", cron="@yearly")
    identity = f"'{PREFIX}' || n"
    key = f"left(encode(sha256(({identity} || '/{NAME}')::bytea), 'hex'), 32)"
    growth.copy_rows(alias, CronSchedule, count - 1, {"identity": identity, "id": key})
    growth.copy_rows(alias, MessagePart, count - 1, {"identity": identity, "message": key})
    growth.copy_rows(alias, Mailbox, count - 1, {"identity": identity})
    growth.settle(alias)
    expect(CronSchedule.objects.using(alias).count() == count, "The store was not filled.")


def finding_work(count: int, rounds: int) -> growth.Comparison:
    def timed(call: str) -> dict[str, Timing]:
        return interleaved(rounds, lambda: {size: each[call] for size, each in stores.items()})

    add("many_schedules", count)
    growth.settle("no_schedules")
    stores = {"none": _ways_to_find("no_schedules"), f"{count:,}": _ways_to_find("many_schedules")}
    return {call: timed(call) for call in stores["none"]}


def _ways_to_find(alias: str) -> dict[str, Call]:
    def send_and_drain() -> None:
        inbox.send("chat", b"hello")
        expect(inbox.drain() == 1, "The turn did not run.")

    inbox = Inbox(store := ContinuityStore(alias))
    inbox.handler("")(lambda turn: None)
    run, poll = backend_of(store).run, Poll([Subscription.to_work("")])
    return {
        "idle poll": lambda: expect(run(poll).states == [NOTHING], "The poll found work."),
        "drain() with nothing to claim": lambda: expect(not inbox.drain(), "A turn ran."),
        "send and turn": send_and_drain,
    }


@dataclass(frozen=True)
class Burst:
    quiet_ms: list[float]
    """For each message of a chat, from the start of its send until it has committed."""
    busy_ms: list[float]
    ticks_a_second: float


class WithTicks(OurInbox):
    """The worker also runs the ticks' turns."""

    def _register(self) -> None:
        super()._register()
        self._inbox.handler(PREFIX)(lambda turn: None)


def burst(workload: Workload, count: int, quiet_messages: int, kind: type[OurInbox]) -> Burst:
    """Needs an empty store. The burst lasts until the last tick is sent, or has run if it can."""

    def chat() -> float:
        time.sleep(chance.uniform(*IDLE_FOR))
        began, committed = traffic.one()
        return (committed - began) * 1000

    def is_over() -> bool:
        expect(timezone.now() < due_at + timedelta(seconds=5 * LONGEST_WAIT), "The ticks stalled.")
        if CronSchedule.objects.order_by("fire_at").values_list("fire_at")[0] == (due_at,):
            return False
        return kind is not WithTicks or not ticks.filter(state="waiting").exists()

    add("default", count)
    traffic, chance = Traffic(kind, workload), random.Random(0)
    ticks = InboxMessage.objects.filter(name=NAME)
    quiet = [chat() for _ in range(WARM_UP + quiet_messages)][WARM_UP:]
    # Later than the update's commit, so that the update is not timed.
    due_at = timezone.now().replace(microsecond=0) + timedelta(seconds=1 + count // 5000)
    CronSchedule.objects.update(next_at=due_at, fire_at=due_at)
    while timezone.now() < due_at:
        chat()
    busy = [chat(), chat()]
    while not is_over():
        busy.append(chat())
    seconds = (timezone.now() - due_at).total_seconds()
    traffic.check()
    sent = list(ticks.values_list("identity"))
    expect(len(sent) == len(set(sent)) == count, "Not every tick was sent once.")
    return Burst(quiet, busy, count / seconds)
