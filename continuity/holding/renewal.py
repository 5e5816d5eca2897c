"""When one held lease is due to be renewed, counts as lost, or has lasted too long."""

import math
import time
from collections.abc import Mapping
from typing import Any

from continuity.concurrency.deadline_event import DeadlineEvent
from continuity.concurrency.logs import logger
from continuity.errors import ContinuityError
from continuity.protocol.backend import Backend
from continuity.protocol.calls import Calls
from continuity.protocol.operations import Operation, Revoke
from continuity.types import LeaseGrant

# As fractions of a lease's TTL.
RENEW_AFTER = 1 / 3
JOIN_BATCH_AFTER = 1 / 6  # The lease then joins any batch that is sent for another lease.
ANSWER_WITHIN = 1 / 4  # The renewal is then sent again, in case the first request hangs.
RETRY_AFTER = 1 / 10
LOCK_WAIT = 1 / 4
# In seconds, so that a long TTL is not spent waiting after the database has come back.
LONGEST_PAUSE_IN_OUTAGE = 2


def lasts_from(backend: Backend, grant: LeaseGrant, sent_at: float) -> float | None:
    """The monotonic time from which a new lease surely lasts its TTL, or None if it is lost.

    That is when the acquire was sent. After a slow answer, this renews first, to get a later time.
    """
    answered_at = time.monotonic()
    if answered_at - sent_at <= grant.ttl_ms / 1000 * RENEW_AFTER:
        return sent_at
    return answered_at if Calls(backend).renew_leases([grant])[grant.identity] else None


class Renewal:
    """One lease's entry in the renewal schedule."""

    def __init__(
        self,
        backend: Backend,
        grant: LeaseGrant,
        sent_at: float,
        max_duration: float,
        revocation: Operation[Any] | None = None,
    ) -> None:
        """`revocation` invalidates the token after max_duration. The default is a Revoke."""
        self._revocation = revocation or Revoke(grant.identity, grant.fencing_token, grant.holder)
        self.backend = backend
        self.grant = grant
        self.ttl = grant.ttl_ms / 1000
        self._ends_at = self.revoke_at = time.monotonic() + max_duration
        self.lost = DeadlineEvent(min(sent_at + self.ttl, self._ends_at))
        self.confirm(sent_at)

    def is_overdue(self) -> bool:
        """Whether the hold has lasted for its max_duration."""
        return time.monotonic() >= self._ends_at

    def expire(self) -> None:
        """As if max_duration had just run out."""
        self._ends_at = self.revoke_at = time.monotonic()
        self.lost.set()

    def end(self) -> None:
        """From now on, neither the TTL nor max_duration can run out."""
        self.lost.postpone(math.inf)
        if not self.is_overdue():
            self._ends_at = math.inf

    def revoke(self) -> None:
        if self.revoke_at == math.inf:
            return
        try:
            self.backend.giving_up_after(self.ttl).run(self._revocation)
        except ContinuityError as error:
            logger.warning("Could not revoke %r: %s", self.grant.identity, error)
        else:
            self.revoke_at = math.inf
            logger.warning("Revoked the hold on %r after its max_duration.", self.grant.identity)

    def confirm(self, sent_at: float) -> None:
        self.lost.postpone(min(sent_at + self.ttl, self._ends_at))
        self.forbidden = False
        self.ready_at = sent_at + self.ttl * JOIN_BATCH_AFTER
        self.due_at = sent_at + self.ttl * RENEW_AFTER

    def take_answer(self, results: Mapping[str, LeaseGrant | None], sent_at: float) -> None:
        renewed = results.get(self.grant.identity)
        if self.grant.identity not in results:
            self.send_again_after(RETRY_AFTER)
        # A superseded hold can share a batch with its successor, so compare the tokens.
        elif renewed and renewed.fencing_token == self.grant.fencing_token:
            self.confirm(sent_at)
        else:
            self.lost.set()

    def send_again_in_outage(self) -> None:
        self.send_again_after(min(RETRY_AFTER, LONGEST_PAUSE_IN_OUTAGE / self.ttl))

    def send_again_after(self, fraction_of_ttl: float) -> None:
        self.ready_at = self.due_at = time.monotonic() + self.ttl * fraction_of_ttl
