"""Workers that run an agent's messages one at a time, and load and save its state for each."""

import asyncio
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from benchmarks.speed.by_hand.models import Blob
from continuity.inbox import Inbox, Turn
from continuity.store import ContinuityStore

CONCURRENCY = 8

Think = Callable[[str, bytes], bytes]
"""From the agent and its state to its next state."""
Committed = Callable[[], None]


class Queue(ABC):
    """Making a queue starts its worker, in this process's threads."""

    name: ClassVar[str]

    def __init__(self, prefix: str, think: Think, committed: Committed) -> None:
        self._prefix, self._think, self._committed = prefix, think, committed
        self._start()

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def send(self, agent: str) -> None: ...

    def set_state(self, agent: str, data: bytes) -> None:
        Blob.objects.create(identity=agent, data=data)

    def state(self, agent: str) -> bytes:
        return bytes(Blob.objects.values_list("data", flat=True).get(pk=agent))

    def _load_and_save(self, agent: str) -> None:
        Blob.objects.filter(pk=agent).update(data=self._think(agent, self.state(agent)))
        self._committed()


class OurInbox(Queue):
    name = "Continuity"

    def _start(self) -> None:
        def handle(turn: Turn) -> None:
            turn.save(self._think(turn.identity, turn.load() or b""))
            turn.commit()
            self._committed()

        self._store = ContinuityStore()
        self._inbox = Inbox(self._store)
        self._inbox.handler(self._prefix)(handle)
        _in_background(lambda: self._inbox.run(concurrency=CONCURRENCY))

    def send(self, agent: str) -> None:
        self._inbox.send(agent, b"hello")

    def set_state(self, agent: str, data: bytes) -> None:
        with self._store.hold(agent) as held:
            held.save(data)

    def state(self, agent: str) -> bytes:
        return snapshot.data if (snapshot := self._store.load_current(agent)) else b""


class Dbos(Queue):
    name = "DBOS"

    def _start(self) -> None:
        from dbos import DBOS

        url = os.environ["DATABASE_URL"]
        DBOS(config={"name": "benchmark", "system_database_url": url, "log_level": "ERROR"})
        step = DBOS.step(name="load_and_save")(lambda agent: self._load_and_save(agent))
        self._workflow = DBOS.workflow(name="turn")(lambda agent: step(agent))
        DBOS.listen_queues([self._prefix])
        DBOS.launch()
        self._queue = DBOS.register_queue(
            self._prefix,
            partition_concurrency=1,
            worker_concurrency=CONCURRENCY,
            polling_interval_sec=0.01,
        )

    def send(self, agent: str) -> None:
        from dbos import SetEnqueueOptions

        with SetEnqueueOptions(queue_partition_key=agent):
            self._queue.enqueue(self._workflow, agent)


class Procrastinate(Queue):
    name = "procrastinate"

    def _start(self) -> None:
        from procrastinate import App, PsycopgConnector, SyncPsycopgConnector

        async def work() -> None:
            async with worker.open_async():
                await worker.run_worker_async(
                    queues=[self._prefix], concurrency=CONCURRENCY, install_signal_handlers=False
                )

        def turn(agent: str) -> None:
            self._load_and_save(agent)

        url = os.environ["DATABASE_URL"]
        self._sender = App(connector=SyncPsycopgConnector(conninfo=url)).open()
        if not self._sender.job_manager.check_connection():
            self._sender.schema_manager.apply_schema()
        worker = App(connector=PsycopgConnector(conninfo=url, max_size=CONCURRENCY + 2))
        worker.task(name="turn")(turn)
        _in_background(lambda: asyncio.run(work()))

    def send(self, agent: str) -> None:
        self._sender.configure_task("turn", queue=self._prefix, lock=agent).defer(agent=agent)


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


QUEUES: tuple[type[Queue], ...] = (OurInbox, Dbos, Procrastinate)
