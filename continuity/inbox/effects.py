"""An attempt's writes: steps and takes are stored at once, and all else at the commit."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from continuity.concurrency import awaiting
from continuity.concurrency.latch import Latch
from continuity.errors import (
    ContinuityError,
    InvalidRequest,
    StaleFencingToken,
    Throttled,
    Unavailable,
)
from continuity.holding.agent import Agent, must_follow_binding, next_position
from continuity.holding.lease import HeldLease, stale_token_error
from continuity.inbox import journal_context
from continuity.inbox.committer import FIRST_BACKOFF, LONGEST_BACKOFF, Committer, PendingEnd
from continuity.inbox.journal import HandedOver, Journal
from continuity.inbox.outcomes import WrongResult
from continuity.inbox.output import Output
from continuity.inbox.sync_steps import SyncSteps
from continuity.protocol import tracing, validation
from continuity.protocol.backoff import backoff
from continuity.protocol.claims import ClaimedTurn
from continuity.protocol.messages import Send
from continuity.protocol.operations import Result, Save
from continuity.protocol.outbox import Outgoing
from continuity.protocol.turns import Done, EndTurn, InTurn, Outcome, Piece
from continuity.types import CANCELLED, Bytes, Data

T = TypeVar("T")

Offload = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs a blocking call for an async handler."""
OnCommit = Callable[[PendingEnd], object]


class Effects:
    def __init__(
        self,
        claimed: ClaimedTurn,
        lease: HeldLease,
        ending: Callable[[Outcome, Piece | None], EndTurn],
        committer: Committer | None,
        on_chunks: Callable[[Output], object],
    ) -> None:
        self.lease = lease
        self.agent = Agent(lease, claimed.grant.record)
        self.message = claimed.message
        self.key = lease.identity, claimed.message.message_id, claimed.grant.fencing_token
        self.output = output = Output(self.key, claimed.max_stream_bytes, lease.lost, on_chunks)
        self._ending: Callable[[Outcome], EndTurn] = lambda outcome: ending(outcome, output.close())
        self.interrupted = Latch()
        self._committer = committer
        self.saved: bytes | None = None
        self._keep_history = True
        self.is_closed = False
        """True once a commit has been tried."""
        self.is_stored = False
        """True once a commit has succeeded that no caller's transaction can undo."""
        self.journal = Journal()
        self.journal.counts.emit = partial(_emit_or_end_writes, output, lease)
        self.sync_steps = SyncSteps()
        self.follow_ups: list[Callable[[], Awaitable[None]]] = []
        """Adapters' callbacks, which run once a commit has been tried."""
        self._ttl = claimed.grant.ttl_ms / 1000
        self.may_have_steps = claimed.may_have_steps
        """If false, the commit skips the search for abandoned steps."""
        self._outage: ContinuityError | None = None
        # Only a TestCase's transaction can be open around a claim.
        self.is_in_test_case = not committer and lease.backend.joins_a_transaction()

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

    def emit(self, data: Data) -> None:
        chunk = validation.message_data("A stream", data, self.output.limit)
        self.current_journal().emit(chunk)

    def stop(self) -> None:
        """Refuses writes, because an interrupt's grace is over. Any thread may call this."""
        self.lease.refuse_writes(self._grace_over_error())
        # Set `lost` first, so that a handler woken by `interrupted` does not begin to wrap up.
        self.lease.lost.set()
        self.interrupted.set()

    def add_to_outbox(self, operation: Outgoing) -> None:
        self._check_open()
        if (
            isinstance(operation, Send)
            and (operation.identity, operation.message_id) == self.key[:2]
        ):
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

    def send_step_notes(self) -> None:
        """Stores the unsent times of steps that raised or were skipped, before the turn ends."""
        notes, lease = self.journal.counts.step_notes, self.lease
        if notes.has_unsent and not (lease.lost.is_set() or _is_on_an_event_loop()):
            with suppress(ContinuityError):
                lease.write(partial(notes.send, lease.backend, self.key))

    async def asend_step_notes(self, offload: Offload) -> None:
        if self.journal.counts.step_notes.has_unsent:
            await offload(self.send_step_notes)

    def commit(self, result: object, on_commit: OnCommit = lambda _: None) -> None:
        """`on_commit` runs in the committer's thread, if the commit goes through the committer."""
        backend = self.lease.backend
        self.send_step_notes()
        if self._committer and not backend.joins_a_transaction():
            pending = self._submit_commit(self._close(result), on_commit)
            with tracing.call(pending.asked):
                pending.answered.wait(math.inf)
                pending.run_hooks()
                pending.result()
            return
        asked = self._close(result)
        try:
            if self.persist(asked) == CANCELLED:
                raise self._grace_over_error()
        except StaleFencingToken:
            self.lease.lost.set()
            raise
        self.is_stored = not backend.open_transaction()
        self.lease.stop()

    async def acommit(
        self, result: object, offload: Offload, on_commit: OnCommit = lambda _: None
    ) -> None:
        if not self._committer:
            await offload(partial(self.commit, result))
            return
        await self.asend_step_notes(offload)
        # Closing waits for a write in progress, or reads the record again after a delete.
        may_block = self.lease.write_lock.locked() or must_follow_binding(self.agent)
        asked = await offload(partial(self._close, result)) if may_block else self._close(result)
        pending = self._submit_commit(asked, on_commit)
        with tracing.call(asked):
            await awaiting.wait_for_latch(pending.answered, math.inf)
            if pending.hooks:
                await offload(pending.run_hooks)
            pending.result()

    def submit(self, outcome: Outcome, on_answer: Callable[[PendingEnd], object]) -> PendingEnd:
        """Ends the turn without a commit. Without a committer, it waits for the answer."""

        def take_answer(pending: PendingEnd) -> None:
            if pending.hooks:
                awaiting.start_cleanup(self.lease.backend.threads.calls, pending.run_hooks, None)
            on_answer(pending)

        pending = PendingEnd(self._ending(outcome), self._ttl, take_answer)
        if self._committer:
            self._committer.submit(pending)
            return pending
        try:
            state = self.persist(pending.asked)
        except Exception as error:
            pending.answer(error)
        else:
            pending.answer(state)
        return pending

    def persist(self, operation: InTurn[Result]) -> Result:
        """Runs the operation, and retries it during an outage for up to one TTL."""
        backend, give_up_at = self.lease.backend, time.monotonic() + self._ttl
        failures, outcome_unknown = 0, False
        while True:
            joined = backend.joins_a_transaction()
            if self.is_in_test_case and not joined:
                raise RuntimeError(
                    "This call runs in another thread, which cannot see the test's uncommitted "
                    "rows. Use django_db(transaction=True) or TransactionTestCase."
                )
            try:
                return backend.run(operation)
            except (Unavailable, Throttled) as error:
                error.outcome_unknown = outcome_unknown = outcome_unknown or error.outcome_unknown
                pause = backoff(failures := failures + 1, FIRST_BACKOFF, LONGEST_BACKOFF)
                if joined or time.monotonic() + pause > give_up_at:
                    raise
            time.sleep(pause)

    def _close(self, result: object) -> EndTurn:
        """Makes the commit out of all that the turn has done. No write can come after it."""

        def close() -> EndTurn:
            self._check_open()
            self.is_closed, save = True, None
            self.lease.refuse_writes()
            if self.saved is not None:
                at = next_position(self.agent)
                save = Save(at, self.saved, self.key[2], keep_history=self._keep_history)
            with (counts := self.journal.counts).lock:
                outbox = [each for each in self.journal.actions if isinstance(each, Outgoing)]
                reached = sorted(counts.reached) if self.may_have_steps else None
                return self._ending(Done(save, outbox, checked, self.handed, reached))

        self._check_in_handler("commit()")
        checked = _checked_result(result, self.lease.backend.max_message_bytes)
        return self.lease.write(close)

    def _submit_commit(self, asked: EndTurn, on_commit: OnCommit) -> PendingEnd:
        # A callback takes the answer, because the calling task may be cancelled before it comes.
        def take_answer(pending: PendingEnd) -> None:
            if pending.state == CANCELLED:
                pending.error = self._grace_over_error()
            if isinstance(pending.error, StaleFencingToken):
                self.lease.lost.set()
            elif pending.error is None:
                self.is_stored = True
                self.lease.stop()
                on_commit(pending)

        assert self._committer
        pending = PendingEnd(asked, self._ttl, take_answer)
        self._committer.submit(pending)
        return pending

    def _grace_over_error(self) -> StaleFencingToken:
        identity, _, token = self.key
        detail = f"The turn on {identity!r} was interrupted, and did not commit within its grace."
        return stale_token_error(identity, token, detail)

    def _check_open(self) -> None:
        if self._outage:
            raise Unavailable(f"An outage has ended this attempt. {self._outage.detail}")
        if self.is_closed or self.lease.has_ended:
            self.lease.raise_if_refused()
            raise InvalidRequest(f"The turn on {self.lease.identity!r} takes no more changes.")

    def _check_in_handler(self, what: str) -> None:
        self._check_open()
        if self.current_journal() is not self.journal:
            raise InvalidRequest(
                f"turn.{what} cannot be called in a step's call or a graph's node, which a retry "
                "may skip. Call it in the handler."
            )


def _emit_or_end_writes(output: Output, lease: HeldLease, chunk: bytes) -> None:
    try:
        output.emit(chunk)
    except StaleFencingToken as refusal:
        # If a tool reported this error to its model, the turn would commit a wrong answer.
        lease.refuse_writes(refusal)
        raise


def _checked_result(result: object, limit: int) -> bytes | None:
    if result is None:
        return None
    try:
        return validation.message_data("A result", result, limit, "result")
    except InvalidRequest as error:
        raise WrongResult(error.detail, fields=error.fields) from None


def _is_on_an_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
