"""What one attempt does to the store: its steps now, and its changes at the commit."""

import json
import time
from functools import partial
from itertools import count

from continuity.errors import InvalidRequest, Throttled, TooLarge, Unavailable
from continuity.holding.agent import Agent, next_position
from continuity.holding.lease import HeldLease
from continuity.protocol import messages, validation
from continuity.protocol.messages import Cancel, ClaimedTurn, InTurn, Send, Step
from continuity.protocol.operations import Result, Save
from continuity.types import Bytes, Message

# In seconds.
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 1


class Effects:
    def __init__(self, claimed: ClaimedTurn, lease: HeldLease) -> None:
        self.lease = lease
        self.agent = Agent(lease, claimed.record)
        self.message = claimed.message
        self.key = lease.identity, claimed.message.message_id, lease.fencing_token
        self.saved: bytes | None = None
        self.is_closed = False
        """Once a commit has been tried."""
        self.is_stored = False
        """Once a commit has succeeded that no caller's transaction can undo."""
        self._ttl = claimed.grant.ttl_ms / 1000
        self._outbox: list[Send | Cancel] = []
        self._step_names: set[str] = set()
        self._takes = count(1)

    def save(self, data: Bytes) -> None:
        self._check_open()
        self.saved = validation.snapshot_data(data, self.lease.backend.max_snapshot_bytes)

    def add_to_outbox(self, operation: Send | Cancel) -> None:
        self._check_open()
        if len(self._outbox) >= (limit := validation.MAX_INBOX_BATCH):
            raise TooLarge(f"A turn may send and cancel {limit} messages in all.", limit=limit)
        self._outbox.append(operation)

    def begin_step(self, name: str) -> Step:
        self._check_recordable("A step")
        if validation.holder(name, "name") in self._step_names:
            raise validation.invalid("name", f"{name!r} is already a step of this turn")
        self._step_names.add(name)
        return self.lease.write(partial(self.persist, messages.BeginStep(*self.key, name)))

    def record_step(self, name: str, result: object) -> Step:
        self._check_recordable("A step")
        try:
            encoded = json.dumps(result, allow_nan=False).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise validation.invalid("result", f"of step {name!r} is not JSON: {error}") from None
        validation.size_of("A step's result", len(encoded), self.lease.backend.max_message_bytes)
        record = messages.RecordStep(*self.key, name, encoded)
        return self.lease.write(partial(self.persist, record))

    def take_more(self, limit: int) -> list[Message]:
        self._check_recordable("take_more()")
        most = validation.number(limit, "limit", 1, validation.MAX_INBOX_BATCH)
        take = messages.TakeMore(*self.key, next(self._takes), most)
        return self.lease.write(partial(self.persist, take))

    def commit(self, result: Bytes | None) -> None:
        def write() -> None:
            self._check_open()
            self.is_closed = True
            save, token = None, self.lease.fencing_token
            if self.saved is not None:
                save = Save(next_position(self.agent), self.saved, token)
            self.persist(messages.CommitTurn(*self.key, save, self._outbox, checked))
            self.is_stored = not backend.open_transaction()
            self.lease.stop()

        self._check_open()
        backend, checked = self.lease.backend, None
        if result is not None:
            checked = validation.data("A result", result, backend.max_message_bytes, "result")
        self.lease.write(write)

    def persist(self, operation: InTurn[Result]) -> Result:
        """Repeats it through an outage, for up to one TTL."""
        backend, give_up_at = self.lease.backend, time.monotonic() + self._ttl
        pause, outcome_unknown = FIRST_PAUSE, False
        while True:
            joined = backend.joins_a_transaction()
            try:
                return backend.run(operation)
            except (Unavailable, Throttled) as error:
                error.outcome_unknown = outcome_unknown = outcome_unknown or error.outcome_unknown
                if joined or time.monotonic() + pause > give_up_at:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _check_open(self) -> None:
        if self.is_closed or self.lease.has_ended:
            raise InvalidRequest(f"The turn on {self.lease.identity!r} takes no more changes.")

    def _check_recordable(self, what: str) -> None:
        self._check_open()
        if self.lease.backend.open_transaction():
            raise InvalidRequest(
                f"{what} cannot run inside a transaction, whose rollback would undo its record."
            )
