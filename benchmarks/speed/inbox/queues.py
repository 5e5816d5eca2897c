"""Workers that run an agent's messages one at a time, and load and save its state for each.

A message counts as committed when the agent's new state has committed. That is the end of our turn.
A rival marks its job as finished in a later transaction, which no delay includes.
"""

import asyncio
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from benchmarks.speed.by_hand.models import Blob
from benchmarks.speed.contender import Addresses
from continuity.client import ContinuityClient
from continuity.inbox import Inbox, Turn
from continuity.signals import snapshot_saved
from continuity.store import ContinuityStore

CONCURRENCY = 8
# In seconds, and as often as our worker polls. procrastinate can miss a notification that comes
# during a fetch, and with its default of 5 s one such miss would decide a short run.
PROCRASTINATE_POLL = 0.25

Think = Callable[[str, bytes], bytes]
"""From the agent and its state to its next state."""
Committed = Callable[[], None]


class Queue(ABC):
    """Making a queue starts its worker, in this process's threads."""

    name: ClassVar[str]

    def __init__(
        self, addresses: Addresses, prefix: str, think: Think, committed: Committed
    ) -> None:
        self._addresses, self._prefix = addresses, prefix
        self._think, self._committed = think, committed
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
        """Nothing closes Django's connections around a rival's task, so its threads keep them."""
        Blob.objects.filter(pk=agent).update(data=self._think(agent, self.state(agent)))
        self._committed()


class OurInbox(Queue):
    name = "Continuity"

    def _start(self) -> None:
        self._store = self._connect()
        self._inbox = Inbox(self._store)
        self._register()
        in_background(lambda: self._inbox.run(concurrency=CONCURRENCY))

    def _register(self) -> None:
        self._inbox.handler(self._prefix)(self._handle)

    def _connect(self) -> ContinuityStore | ContinuityClient:
        snapshot_saved.connect(lambda **_: self._committed(), weak=False)
        return ContinuityStore()

    def _handle(self, turn: Turn) -> None:
        turn.save(self._think(turn.identity, turn.load() or b""))

    def send(self, agent: str) -> None:
        self._inbox.send(agent, b"hello")

    def set_state(self, agent: str, data: bytes) -> None:
        with self._store.hold(agent) as held:
            held.save(data)

    def state(self, agent: str) -> bytes:
        return snapshot.data if (snapshot := self._store.load_current(agent)) else b""


class OurInboxOverHTTP(OurInbox):
    name = "Continuity over HTTP"

    def _connect(self) -> ContinuityClient:
        return ContinuityClient(self._addresses.api, self._addresses.api_token)

    def _handle(self, turn: Turn) -> None:
        """The signal is sent in the server, so this handler commits to learn of the moment."""
        super()._handle(turn)
        turn.commit()
        self._committed()


class Dbos(Queue):
    name = "DBOS"

    def _start(self) -> None:
        from dbos import DBOS

        configure_dbos()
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
                    queues=[self._prefix],
                    concurrency=CONCURRENCY,
                    fetch_job_polling_interval=PROCRASTINATE_POLL,
                    install_signal_handlers=False,
                )

        def turn(agent: str) -> None:
            self._load_and_save(agent)

        url = os.environ["DATABASE_URL"]
        self._sender = App(connector=SyncPsycopgConnector(conninfo=url)).open()
        if not self._sender.job_manager.check_connection():
            self._sender.schema_manager.apply_schema()
        worker = App(connector=PsycopgConnector(conninfo=url, max_size=CONCURRENCY + 2))
        worker.task(name="turn")(turn)
        in_background(lambda: asyncio.run(work()))

    def send(self, agent: str) -> None:
        self._sender.configure_task("turn", queue=self._prefix, lock=agent).defer(agent=agent)


def in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


def configure_dbos() -> None:
    from dbos import DBOS

    # Without OTLP or a key for Conductor, DBOS connects only to its database.
    DBOS(
        config={
            "name": "benchmark",
            "system_database_url": os.environ["DATABASE_URL"],
            "log_level": "ERROR",
            "enable_otlp": False,
        }
    )
