"""Messages a second and the delay of one message, in short runs that take turns."""

import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from benchmarks.harness.timing import WARM_UP
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.queues import Queue
from benchmarks.speed.inbox.traffic import Traffic, Workload

T = TypeVar("T")

# In seconds. It varies by more than DBOS's poll, so that no send comes at a lucky moment.
IDLE_FOR = 0.03, 0.06


def runs(
    kinds: Sequence[type[Queue]], measure: Callable[[type[Queue]], T], repeats: int
) -> dict[str, list[T]]:
    results: dict[str, list[T]] = {kind.name: [] for kind in kinds}
    for _ in range(repeats):
        for kind in kinds:
            results[kind.name].append(fresh_process.run(partial(measure, kind)))
    return results


def rate(workload: Workload, messages: int, kind: type[Queue]) -> float:
    """The worker runs while one thread sends as fast as it can."""
    traffic = Traffic(kind, workload)
    seconds = traffic.burst(messages)
    traffic.check()
    return messages / seconds


def delays(workload: Workload, messages: int, kind: type[Queue]) -> list[float]:
    """In ms, from the start of a send to an idle worker until the message has committed."""
    traffic, chance, took = Traffic(kind, workload), random.Random(0), []
    for _ in range(WARM_UP + messages):
        time.sleep(chance.uniform(*IDLE_FOR))
        began, committed = traffic.one()
        took.append((committed - began) * 1000)
    traffic.check()
    return took[WARM_UP:]
