"""Which rules each waiting operation runs."""

from continuity.protocol import waiting
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.waiting import polls, queue
from continuity.waking.subscriptions import PollResult


@perform.register
def _join_queue(asked: waiting.JoinQueue, context: Context) -> int:
    return queue.join(context.database, asked)


@perform.register
def _leave_queue(asked: waiting.LeaveQueue, context: Context) -> None:
    queue.leave(context.database, asked)


@perform.register
def _is_queue_stalled(asked: waiting.IsQueueStalled, context: Context) -> bool:
    return context.database.poll(lambda transaction: queue.is_stalled(transaction, asked.identity))


@perform.register
def _poll(asked: waiting.Poll, context: Context) -> PollResult:
    return polls.poll(asked, context)
