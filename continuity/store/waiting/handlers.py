"""Which rules each waiting operation runs."""

from continuity.protocol import waiting
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.waiting import polls, queue
from continuity.waking.polls import PollResult


@perform.register
def _join_line(asked: waiting.JoinLine, context: Context) -> int:
    return queue.join(context.database, asked)


@perform.register
def _leave_line(asked: waiting.LeaveLine, context: Context) -> None:
    queue.leave(context.database, asked)


@perform.register
def _roll_call(asked: waiting.RollCall, context: Context) -> bool:
    return queue.roll_call(context.database, asked)


@perform.register
def _poll(asked: waiting.Poll, context: Context) -> PollResult:
    return polls.look(asked, context)
