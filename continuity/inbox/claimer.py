"""Claims turns for a set of handlers. run() and drain() each have a Claimer."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from continuity.errors import ContinuityError
from continuity.holding.options import unique_holder
from continuity.inbox.execution import Execution
from continuity.inbox.handlers import Handler
from continuity.protocol.backend import Backend
from continuity.protocol.messages import Claim, Claimed, longest_match


class Claimer:
    def __init__(
        self, backend: Backend, handlers: Mapping[str, Handler], identity: str | None = None
    ) -> None:
        if not handlers:
            raise RuntimeError("This inbox has no handler. Add one with @inbox.handler(prefix).")
        self.prefixes = list(handlers)
        self._sent_at = 0.0
        """When the last claim was first sent. Its leases' TTLs count from then."""
        self._backend = backend
        self._handlers = dict(handlers)
        self._identity = identity
        self._after = ""
        self._unanswered: Claim | None = None

    @property
    def may_have_unknown_turns(self) -> bool:
        return self._unanswered is not None

    def claim(self, limit: int) -> Claimed:
        """If the last claim's outcome is unknown, this retries that claim, with its old limit."""
        if (claim := self._unanswered) is None:
            options = [each.options for each in self._handlers.values()]
            claim = Claim(unique_holder(None), options, limit, self._after, self._identity, False)
            self._sent_at = time.monotonic()
        try:
            claimed = self._backend.run(claim)
        except ContinuityError as error:
            if error.outcome_unknown:
                self._unanswered = replace(claim, may_be_a_repeat=True)
            raise
        # If this claim left no work behind, the next starts from the beginning, saving a query.
        left_some = len(claimed.turns) == claim.limit or claimed.skipped_locked
        self._unanswered, self._after = None, claimed.after if left_some else ""
        return claimed

    def attempts(self, claimed: Claimed) -> Iterator[Execution]:
        """An attempt for each turn of the last claim."""
        for each in claimed.turns:
            handler = self._handlers[longest_match(self.prefixes, each.grant.identity) or ""]
            yield Execution(self._backend, handler, each, self._sent_at)
