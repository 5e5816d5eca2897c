"""A handler with its options, and the claims that are made for a set of them."""

import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from continuity.errors import ContinuityError, LeaseHeld
from continuity.holding.facade import Facade
from continuity.holding.options import unique_holder
from continuity.protocol.backend import Backend
from continuity.protocol.messages import Claim, Claimed, Handled, longest_match


@dataclass(frozen=True)
class Handler:
    function: Callable[[Any], Any]
    handled: Handled
    max_duration: float

    @property
    def is_async(self) -> bool:
        return any(map(inspect.iscoroutinefunction, (self.function, type(self.function).__call__)))


class Claimer:
    def __init__(
        self, backend: Backend, handlers: Mapping[str, Handler], identity: str | None = None
    ) -> None:
        if not handlers:
            raise RuntimeError("This inbox has no handler. Add one with @inbox.handler(prefix).")
        self.prefixes = list(handlers)
        self.sent_at = 0.0
        """Of the last claim's first request."""
        self._backend = backend
        self._handlers = dict(handlers)
        self._identity = identity
        self._after = ""
        self._unanswered: Claim | None = None

    @property
    def may_have_unknown_turns(self) -> bool:
        return self._unanswered is not None

    def handler_for(self, identity: str) -> Handler:
        return self._handlers[longest_match(self.prefixes, identity) or ""]

    def claim(self, limit: int) -> Claimed:
        """After an unknown outcome it repeats that claim, which asked for no more than this."""
        if (claim := self._unanswered) is None:
            handled = [each.handled for each in self._handlers.values()]
            claim = Claim(unique_holder(None), handled, limit, self._after, self._identity, False)
            self.sent_at = time.monotonic()
        try:
            claimed = self._backend.run(claim)
        except ContinuityError as error:
            if error.outcome_unknown:
                self._unanswered = replace(claim, may_be_a_repeat=True)
            raise
        # A claim that left nobody out needs no place to go on from, which spares the next a query.
        left_some = len(claimed.turns) == claim.limit or claimed.passed_over or claimed.deserted
        self._unanswered, self._after = None, claimed.after if left_some else ""
        return claimed

    def pass_over_dead_waiters(self, identity: str) -> bool:
        """A hold does that on its way in. False if somebody else has the identity or its line."""
        try:
            with Facade(self._backend).hold(identity):
                return True
        except LeaseHeld:
            return False
