"""Interleaves the calls that it times, so that other load on the machine slows all alike."""

import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

WARM_UP = 5

Call = Callable[[], object]


@dataclass(frozen=True)
class Timing:
    median_ms: float
    p99_ms: float
    mean_ms: float

    def __truediv__(self, other: "Timing") -> float:
        return self.median_ms / other.median_ms


def interleaved(rounds: int, next_round: Callable[[], Mapping[str, Call]]) -> dict[str, Timing]:
    """Each round's calls run in a new order. What next_round() itself does is not timed."""
    chance = random.Random(0)
    samples: defaultdict[str, list[float]] = defaultdict(list)
    for _ in range(WARM_UP + rounds):
        calls = next_round()
        took = dict(_timed(chance.sample(list(calls.items()), len(calls))))
        for name in calls:
            samples[name].append(took[name])
    return {name: summary(each[WARM_UP:]) for name, each in samples.items()}


def _timed(calls: list[tuple[str, Call]]) -> Iterator[tuple[str, float]]:
    for name, call in calls:
        began = time.perf_counter()
        call()
        yield name, (time.perf_counter() - began) * 1000


def summary(ms: list[float]) -> Timing:
    p99 = statistics.quantiles(ms, n=100, method="inclusive")[-1]
    return Timing(statistics.median(ms), p99, statistics.fmean(ms))


def expect(condition: object, otherwise: str) -> None:
    """A contender that did not do the work must not be timed as if it had."""
    if not condition:
        raise RuntimeError(otherwise)
