"""An attempt's writes: steps and takes are stored at once, and all else at the commit."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from continuity.errors import ContinuityError, InvalidRequest, Throttled, Unavailable
from continuity.holding.agent import Agent, next_position
from continuity.holding.lease import HeldLease
from continuity.inbox import journal_context
from continuity.inbox.journal import HandedOver, Journal
from continuity.protocol import messages, validation
from continuity.protocol.messages import Cancel, ClaimedTurn, InTurn, Send
from continuity.protocol.operations import Result, Save
from continuity.types import Bytes

T = TypeVar("T")

Offload = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs a blocking call for an async handler."""

# In seconds.
FIRST_BACKOFF, LONGEST_BACKOFF = 0.05, 1


class Effects:
    def __init__(self, claimed: ClaimedTurn, lease: HeldLease) -> None:
        self.lease = lease
        self.agent = Agent(lease, claimed.record)
        self.message = claimed.message
        self.key = lease.identity, claimed.message.message_id, lease.fencing_token
        self.saved: bytes | None = None
        self._keep_history = True
        self.is_closed = False
        """True once a commit has been tried."""
        self.is_stored = False
        """True once a commit has succeeded that no caller's transaction can undo."""
        self.journal = Journal()
        self.follow_ups: list[Callable[[], Awaitable[None]]] = []
        """Adapters' callbacks, which run once a commit has been tried."""
        self._ttl = claimed.grant.ttl_ms / 1000
        self.may_have_steps = claimed.may_have_steps
        """If false, the commit skips the search for abandoned steps."""
        self._outage: ContinuityError | None = None
        # Only a TestCase's transaction can be open around a claim.
        self._is_in_test_case = lease.backend.joins_a_transaction()

    @property
    def handed(self) -> list[int]:
        """The numbers of the calls of take_more() whose messages the handler has received."""
        return [each.call for each in self.journal.actions if isinstance(each, HandedOver)]

    def current_journal(self) -> Journal:
        return journal_context.current_journal(self.journal)

    def save(self, data: Bytes, keep_history: bool = True) -> None:
        self._check_in_handler("save()")
        self.saved = validation.snapshot_data(data, self.lease.backend.max_snapshot_bytes)
        self._keep_history &= keep_history

    def add_to_outbox(self, operation: Send | Cancel) -> None:
        self._check_open()
        is_own = (operation.identity, operation.message_id) == self.key[:2]
        if is_own and isinstance(operation, Send):
            raise validation.invalid("message_id", "is that of this turn's own message")
        self.current_journal().add(operation)

    def write_record(self, what: str, write: Callable[[], T]) -> T:
        """Runs a write for a step or a take, which is stored at once and not with the commit."""
        self._check_open()
        if self.lease.backend.open_transaction():
            raise InvalidRequest(
                f"{what} cannot run inside a transaction, whose rollback would undo its record."
            )
        try:
            if not _is_on_an_event_loop():
                return self.lease.write(write)
            # ADK runs sync tools on the event loop, where Django refuses to use the database.
            calls = self.lease.backend.threads.calls
            return calls.submit(partial(self.lease.write, write), urgent=True).result()
        except (Unavailable, Throttled) as error:
            # A step's call may have taken effect. If a tool reported this error as that call's
            # failure, the turn would commit a wrong answer, so nothing more is written.
            self._outage = error
            self.lease.stop()
            self.lease.lost.set()
            raise

    def commit(self, result: Bytes | None) -> None:
        def write() -> None:
            self._check_open()
            self.is_closed = True
            save, token = None, self.lease.fencing_token
            if self.saved is not None:
                at = next_position(self.agent)
                save = Save(at, self.saved, token, keep_history=self._keep_history)
            with (counts := self.journal.counts).lock:
                outbox = [each for each in self.journal.actions if isinstance(each, Send | Cancel)]
                reached = sorted(counts.reached) if self.may_have_steps else None
                commit = messages.CommitTurn(*self.key, save, outbox, checked, self.handed, reached)
            self.persist(commit)
            self.is_stored = not backend.open_transaction()
            self.lease.stop()

        self._check_in_handler("commit()")
        backend, checked = self.lease.backend, None
        if result is not None:
            checked = validation.data("A result", result, backend.max_message_bytes, "result")
        self.lease.write(write)

    def persist(self, operation: InTurn[Result]) -> Result:
        """Runs the operation, and retries it during an outage for up to one TTL."""
        backend, give_up_at = self.lease.backend, time.monotonic() + self._ttl
        backoff, outcome_unknown = FIRST_BACKOFF, False
        while True:
            joined = backend.joins_a_transaction()
            if self._is_in_test_case and not joined:
                raise RuntimeError(
                    "This call runs in another thread, which cannot see the test's uncommitted "
                    "rows. Use django_db(transaction=True) or TransactionTestCase."
                )
            try:
                return backend.run(operation)
            except (Unavailable, Throttled) as error:
                error.outcome_unknown = outcome_unknown = outcome_unknown or error.outcome_unknown
                if joined or time.monotonic() + backoff > give_up_at:
                    raise
            time.sleep(backoff)
            backoff = min(2 * backoff, LONGEST_BACKOFF)

    def _check_open(self) -> None:
        if self._outage:
            raise Unavailable(f"An outage has ended this attempt. {self._outage.detail}")
        if self.is_closed or self.lease.has_ended:
            raise InvalidRequest(f"The turn on {self.lease.identity!r} takes no more changes.")

    def _check_in_handler(self, what: str) -> None:
        self._check_open()
        if self.current_journal() is not self.journal:
            raise InvalidRequest(
                f"turn.{what} cannot be called in a step's call or a graph's node, which a retry "
                "may skip. Call it in the handler."
            )


def _is_on_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
