"""What a turn costs a worker that runs very many async turns at once. Needs Linux."""

import asyncio
import statistics
import threading
import time
from functools import partial
from queue import Empty, SimpleQueue
from typing import NamedTuple
from uuid import uuid4

from django.db import transaction

from benchmarks.harness.proc import kibibytes
from benchmarks.harness.timing import expect
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.traffic import LONGEST_WAIT
from continuity.inbox import Inbox, Turn
from continuity.signals import snapshot_saved
from continuity.store import ContinuityStore

WARM_UP_TURNS = 10


class Cost(NamedTuple):
    ms: float
    """For each turn: from the start of the worker to the last commit, less the model's time."""
    processor_ms: float
    """For each turn, in the worker's process."""
    peak_mib: float


def costs(counts: tuple[int, int], state: bytes, model_seconds: float, repeats: int) -> list[Cost]:
    """The medians for each number of turns."""

    def measure(turns: int) -> Cost:
        warm_up, timed = _backlog(WARM_UP_TURNS), _backlog(turns)
        cost = fresh_process.run(partial(_work_off, warm_up, timed, turns, state, model_seconds))
        ended = [(each.state, each.attempts) for each in inbox.list_messages(prefix=timed)]
        expect(ended == [("done", 1)] * turns, "A turn did not commit at its first attempt.")
        return cost

    inbox = Inbox(ContinuityStore())
    rounds = [list(map(measure, counts)) for _ in range(repeats)]
    return [
        Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)
    ]


def _backlog(agents: int) -> str:
    """Sends a message to each of that many new agents, and returns their prefix."""
    inbox, prefix = Inbox(ContinuityStore()), f"{uuid4().hex}:"
    with transaction.atomic():
        for number in range(agents):
            inbox.send(f"{prefix}{number}", b"hello")
    return prefix


def _work_off(warm_up: str, timed: str, turns: int, state: bytes, model_seconds: float) -> Cost:
    # Otherwise the first calls' imports would weigh on the smaller run, and flatter the ratio.
    _together(warm_up, WARM_UP_TURNS, state, 0)
    return _together(timed, turns, state, model_seconds)


def _together(prefix: str, turns: int, state: bytes, model_seconds: float) -> Cost:
    """The model starts once every turn is in flight, so its time hides no claim and no commit."""
    inbox, in_flight, all_in_flight = Inbox(ContinuityStore()), set(), asyncio.Event()
    commits: SimpleQueue[float] = SimpleQueue()

    @inbox.handler(prefix)
    async def answer(turn: Turn) -> None:
        await turn.aload()
        in_flight.add(turn.identity)
        if len(in_flight) == turns:
            all_in_flight.set()
        await all_in_flight.wait()
        await asyncio.sleep(model_seconds)
        turn.save(turn.identity.encode() + state)

    def note_commit(**_: object) -> None:
        commits.put(time.monotonic())

    snapshot_saved.connect(note_commit)
    worker = threading.Thread(target=partial(inbox.run, concurrency=turns), daemon=True)
    began, used = time.monotonic(), time.process_time()
    worker.start()
    try:
        ended = max(commits.get(timeout=LONGEST_WAIT) for _ in range(turns))
    except Empty:
        raise RuntimeError(
            f"The worker stalled. {len(in_flight)} of {turns} turns began."
        ) from None
    took, used = ended - began - model_seconds, time.process_time() - used
    inbox.stop()
    worker.join()
    snapshot_saved.disconnect(note_commit)
    return Cost(took / turns * 1000, used / turns * 1000, kibibytes("VmHWM") / 1024)
