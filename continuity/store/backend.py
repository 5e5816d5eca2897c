"""The one place that every call to the store passes, from Python, the API or the admin."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from continuity.concurrency.backend_threads import BackendThreads
from continuity.conf import config
from continuity.db.routing import store_alias
from continuity.db.transactions import Actor, Database
from continuity.protocol import tracing
from continuity.protocol.access import FULL_ACCESS, Access
from continuity.protocol.backend import Backend
from continuity.protocol.operations import Operation, Result
from continuity.store import handlers  # noqa: F401
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import outside_writes
from continuity.store.messages import (  # noqa: F401
    attempt_list,
    end_reader,
    pauses,
    stop_reader,
    work_reader,
)
from continuity.store.messages import handlers as message_handlers  # noqa: F401
from continuity.store.messages.streams import handlers as stream_handlers  # noqa: F401
from continuity.store.sessions import version_reader  # noqa: F401
from continuity.store.threads import threads_for
from continuity.store.waiting import handlers as waiting_handlers  # noqa: F401
from continuity.store.waiting.poller import waker_for
from continuity.waking.waker import Waker


@dataclass(frozen=True)
class StoreBackend(Backend):
    using: str | None = None
    """If None, the settings and routers choose the database for each call."""
    actor: Actor = field(default_factory=Actor)
    access: Access = FULL_ACCESS
    timeout: float | None = None
    """In place of CALL_TIMEOUT."""
    trace: str | None = None
    """Of the HTTP request that this backend serves."""
    request_id: str = ""

    def run(self, operation: Operation[Result]) -> Result:
        timeout = self.timeout or config().longest_attempt
        context = Context(self.actor, self.access, self.alias, timeout, self.request_id)
        with tracing.call(operation, caller=self.trace):
            operation.authorise(context.access)
            result: Result = perform(operation, context)
        return result

    @property
    def alias(self) -> str:
        return self.using or store_alias()

    @property
    def threads(self) -> BackendThreads:
        return threads_for(self.alias)

    @property
    def waker(self) -> Waker:
        return waker_for(self.alias)

    @property
    def is_pinned(self) -> bool:
        return bool(self.using)

    def pinned(self) -> Self:
        return self if self.using else replace(self, using=self.alias)

    def joins_a_transaction(self) -> bool:
        return Database(self.alias).joined

    def open_transaction(self) -> Callable[[], bool] | None:
        return Database(self.alias).open_transaction()

    def check_for_outside_writes(self, identity: str) -> Callable[[], None] | None:
        return outside_writes.check_for(self.alias, identity)

    @property
    def lock_timeout(self) -> float:
        return config().lock_timeout

    @property
    def max_batch(self) -> int:
        return config().max_batch

    @property
    def max_message_bytes(self) -> int:
        return config().max_message_bytes

    @property
    def max_snapshot_bytes(self) -> int:
        return config().max_snapshot_bytes
