"""What a run needs to know of the turn that makes it."""

from functools import partial

from continuity.contrib.langgraph.pooled_calls import Call
from continuity.contrib.turns import message_mark
from continuity.inbox import Turn, nesting
from continuity.inbox.journal import Journal, Use
from continuity.inbox.turn import effects_of
from continuity.protocol import messages, validation


class TurnView:
    def __init__(self, turn: Turn, taken: dict[int, list[str]]) -> None:
        """`taken` is the attempt's cache: for each call of take_more(), its messages' marks."""
        self._effects = effects_of(turn)
        self._taken = taken
        self.mark = message_mark(turn.message)
        self.journal = self.current_call()
        self.step = self.current_step()

    def current_call(self) -> Journal:
        """The journal of the step whose call is running, or else the handler's."""
        return nesting.enclosing_call(self._effects.journal)

    def current_step(self) -> str | None:
        step = self.current_call().parent
        return (
            next((each.step for each in step.actions if isinstance(each, Use)), None)
            if step
            else None
        )

    def handed(self) -> list[str]:
        """The marks of the turn's own message, and of those that take_more() has given so far."""
        effects, calls = self._effects, self._effects.handed
        for call in set(calls) - self._taken.keys():
            again = messages.TakeMore(*effects.key, call, validation.MAX_INBOX_BATCH)
            taken = Call(effects.lease.backend, partial(effects.persist, again)).run()
            self._taken[call] = list(map(message_mark, taken))
        return [self.mark, *(mark for call in calls for mark in self._taken[call])]
