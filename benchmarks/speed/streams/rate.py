"""Chunks a second from many turns in one process, which all write as fast as they can."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, takewhile
from typing import NamedTuple

from benchmarks.harness.timing import expect
from benchmarks.speed.contender import Addresses
from benchmarks.speed.inbox import fresh_process
from benchmarks.speed.inbox.queues import Dbos, configure_dbos
from benchmarks.speed.streams import turns
from benchmarks.speed.streams.turns import MESSAGE, Path, StartingLine
from benchmarks.speed.waiters import Listening, LongPolling
from continuity.inbox import Turn

SYNC, ASYNC = STYLES = "sync", "async"
WARM_UP_TURNS, WARM_UP_SECONDS = 2, 0.02


class Rate(NamedTuple):
    chunks_a_second: float
    processor_ms: float
    """For each chunk, in the worker's process."""


def rates(addresses: Addresses, at_once: int, seconds: float) -> dict[str, dict[str, Rate]]:
    """By contender, and then by the style of its handlers."""
    contenders: dict[str, Callable[[int, float], dict[str, Rate]]] = {
        Listening.name: partial(_ours, Listening, addresses),
        Dbos.name: _dbos,
        LongPolling.name: partial(_ours, LongPolling, addresses),
    }
    return {
        name: fresh_process.run(partial(measure, at_once, seconds))
        for name, measure in contenders.items()
    }


class _Race(StartingLine):
    def __init__(self, at_once: int, seconds: float) -> None:
        super().__init__(at_once)
        self._seconds = seconds
        self._written: dict[str, int] = {}
        self._used_before = 0.0

    def chunks(self, writer: str) -> Iterator[bytes]:
        """Until the time is up, and at least one."""
        self._used_before = self._used_before or time.process_time()
        ends_at = self.started_at + self._seconds
        for number in takewhile(lambda n: not n or time.monotonic() < ends_at, count()):
            self._written[writer] = number + 1
            yield turns.chunk(number)

    def finish(self, read: Callable[[str], list[bytes | None]]) -> Rate:
        """Call this once all turns have ended. It stops the clock, and reads every chunk back."""
        took, used = time.monotonic() - self.started_at, time.process_time() - self._used_before
        for writer, written in self._written.items():
            expect(read(writer) == list(map(turns.chunk, range(written))), "A stream differs.")
        total = sum(self._written.values())
        return Rate(total / took, used / total * 1000)


def _in_each_style(
    race: Callable[[str, int, float], Rate], at_once: int, seconds: float
) -> dict[str, Rate]:
    for style in STYLES:
        race(style, WARM_UP_TURNS, WARM_UP_SECONDS)
    return {style: race(style, at_once, seconds) for style in STYLES}


def _ours(path: Path, addresses: Addresses, at_once: int, seconds: float) -> dict[str, Rate]:
    return _in_each_style(partial(_our_race, path, addresses), at_once, seconds)


def _our_race(path: Path, addresses: Addresses, style: str, at_once: int, seconds: float) -> Rate:
    """Unlike write_stream(), emit() never blocks. So a handler lets the others run after each."""

    def write(turn: Turn) -> None:
        race.join()
        for each in race.chunks(turn.identity):
            turn.emit(each)
            time.sleep(0)

    async def awrite(turn: Turn) -> None:
        await race.ajoin()
        for each in race.chunks(turn.identity):
            turn.emit(each)
            await asyncio.sleep(0)

    inbox, prefix = turns.connect(path, addresses), turns.new_prefix()
    race = _Race(at_once, seconds)
    inbox.handler(prefix)(write if style == SYNC else awrite)
    turns.ask_agents(prefix, at_once)
    with turns.working(inbox, at_once):
        race.wait()
    rate = race.finish(lambda agent: [each.data for each in inbox.stream(agent, MESSAGE)][:-1])
    turns.expect_first_attempts(prefix, at_once)
    return rate


def _dbos(at_once: int, seconds: float) -> dict[str, Rate]:
    """It writes from a step, which is quicker than from a workflow, where each write is a step."""
    from dbos import DBOS

    races: list[_Race] = []

    @DBOS.step()
    def write() -> None:
        races[-1].join()
        for each in races[-1].chunks(DBOS.workflow_id or ""):
            DBOS.write_stream(MESSAGE, each)

    @DBOS.step()
    async def awrite() -> None:
        await races[-1].ajoin()
        for each in races[-1].chunks(DBOS.workflow_id or ""):
            await DBOS.write_stream_async(MESSAGE, each)

    @DBOS.workflow()
    def turn() -> None:
        write()

    @DBOS.workflow()
    async def aturn() -> None:
        await awrite()

    async def run_tasks(at_once: int) -> None:
        await asyncio.gather(*(asyncio.create_task(aturn()) for _ in range(at_once)))

    def race(style: str, at_once: int, seconds: float) -> Rate:
        races.append(_Race(at_once, seconds))
        if style == SYNC:
            for handle in [DBOS.start_workflow(turn) for _ in range(at_once)]:
                handle.get_result(polling_interval_sec=0.01)
        else:
            loop.run_until_complete(run_tasks(at_once))
        return races[-1].finish(lambda workflow: list(DBOS.read_stream(workflow, MESSAGE)))

    configure_dbos()
    DBOS.launch()
    # Never closed, because that would shut down DBOS's threads, which it makes the loop's executor.
    loop = asyncio.new_event_loop()
    return _in_each_style(race, at_once, seconds)
