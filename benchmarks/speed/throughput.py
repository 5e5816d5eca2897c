"""Saves a second, by processes that each have an identity of their own."""

import multiprocessing
import statistics
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from threading import Barrier
from uuid import uuid4

import django

from benchmarks.harness.timing import WARM_UP, expect
from benchmarks.speed import payloads
from benchmarks.speed.contender import Addresses, Contender
from benchmarks.speed.latency import CONTENDERS
from examples.takeover.transcript import Message

WORKERS = (1, 4, 16)
SIZE = "64 KiB"
REPEATS = 3
LONGEST_WAIT = 300


def saves_a_second(
    addresses: Addresses, messages: list[Message], seconds: float
) -> dict[int, dict[str, float]]:
    # gRPC does not survive a fork.
    spawning = multiprocessing.get_context("spawn")
    medians = {}
    with (
        spawning.Manager() as manager,
        ProcessPoolExecutor(max(WORKERS), spawning, django.setup) as pool,
    ):
        for workers in WORKERS:
            rates = defaultdict(list)
            for kind in CONTENDERS * REPEATS:
                start = manager.Barrier(workers, timeout=LONGEST_WAIT)
                work = partial(_rate, kind, addresses, messages, start, seconds)
                running = [pool.submit(work) for _ in range(workers)]
                rates[kind.name].append(sum(each.result() for each in running))
            medians[workers] = {name: statistics.median(each) for name, each in rates.items()}
    return medians


def _rate(
    kind: type[Contender],
    addresses: Addresses,
    messages: list[Message],
    start: Barrier,
    seconds: float,
) -> float:
    contender = kind(addresses, str(uuid4()))
    versions = payloads.growing(messages, payloads.SIZES[SIZE])
    for _ in range(WARM_UP):
        contender.save(data := next(versions))
    start.wait()
    began = time.perf_counter()
    while (took := time.perf_counter() - began) < seconds:
        contender.save(data := next(versions))
    expect(contender.load() == data, f"{kind.name} did not keep what was saved.")
    return (contender.version - WARM_UP) / took
