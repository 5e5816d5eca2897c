"""What a run needs to know about its turn."""

from functools import partial

from continuity.contrib import turns
from continuity.contrib.langgraph.pooled_calls import PooledCall
from continuity.inbox import Turn


class TurnView:
    """The turn as it was when run_turn() was called."""

    def __init__(self, turn: Turn, taken: dict[int, list[str]]) -> None:
        """`taken` caches the unique ids of the messages that each call of take_more() gave."""
        self.turn = turn
        self._taken = taken
        self.unique_id = turns.unique_message_id(turn.message)
        self.journal = turns.enclosing_journal(turn)
        self.step = turns.enclosing_step_name(turn)

    def handed(self) -> list[str]:
        """The unique ids of the turn's own message, and of those from take_more() so far."""
        calls, backend = turns.take_more_calls(self.turn), turns.backend_of_turn(self.turn)
        for call in set(calls) - self._taken.keys():
            taken = PooledCall(backend, partial(turns.messages_taken_by, self.turn, call)).run()
            self._taken[call] = list(map(turns.unique_message_id, taken))
        return [self.unique_id, *(each for call in calls for each in self._taken[call])]
