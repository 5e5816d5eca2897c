"""What the adapters use of a turn, besides its public calls."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from datetime import datetime

from continuity.concurrency.context import bound
from continuity.errors import TooLarge
from continuity.holding.turn_context import lent
from continuity.inbox import Turn, nesting
from continuity.inbox.journal import Journal
from continuity.inbox.recorded import OpenStep as OpenStep
from continuity.inbox.turn import effects_of, running_turns, step_listeners
from continuity.inbox.turn import open_step as open_step
from continuity.protocol import validation
from continuity.protocol.backend import Backend
from continuity.types import Message


def checked_turn(turn: object) -> Turn:
    if not isinstance(turn, Turn):
        raise validation.invalid("turn", "must be what an inbox's handler is given")
    return turn


def message_mark(message: Message) -> str:
    """The same in every attempt at a message, and new when its id is used again."""
    return mark_of(message.message_id, message.sent_at)


def mark_of(message_id: str, sent_at: datetime) -> str:
    return f"{message_id} {round(sent_at.timestamp() * 1000)}"


def message_id_in(mark: str) -> str:
    return mark.rpartition(" ")[0]


def running_turn() -> Turn | None:
    return next(reversed(running_turns.get()), None)


def turn_on(backend: Backend, identity: str) -> Turn | None:
    """The running turn, if it is on that identity in that store."""
    lease, _ = lent(backend, identity) or (None, None)
    return next((each for each in running_turns.get() if effects_of(each).lease is lease), None)


def enclosing_step_key(turn: Turn) -> str | None:
    """Of the innermost step whose call is running this code."""
    return nesting.enclosing_call(effects_of(turn).journal).step_key


def after_attempt(turn: Turn, call: Callable[[], Awaitable[None]]) -> None:
    """Awaits call() once the turn has tried to commit, unless the worker dies first."""
    effects_of(turn).follow_ups.append(call)


async def begin_model_call(turn: Turn, conversation: object) -> OpenStep:
    """The conversation is JSON, without the times, ids and instructions that a retry changes."""
    step = open_step(turn, "model", conversation)
    await step.abegin()
    return step


async def record_reply(step: OpenStep, reply: object) -> None:
    """A reply over MAX_MESSAGE_BYTES still serves this attempt, and a retry asks again."""
    with suppress(TooLarge):
        await step.arecord(reply)


def watching_steps(
    turn: Turn, listener: Callable[[OpenStep], None]
) -> AbstractContextManager[None]:
    """The listener gets each step that is opened within it, and may refuse one by raising."""
    return bound(step_listeners, (*step_listeners.get(), (turn, listener)))


def new_journal(turn: Turn, scope: str) -> Journal:
    """For a task that a framework skips in a retry, once its own records have the result."""
    return Journal(nesting.enclosing_call(effects_of(turn).journal), scope)


def journals_from(turn: Turn, find: nesting.FindJournal) -> AbstractContextManager[None]:
    """Within it, `find` gives the journal of the task that is running, or None outside of tasks."""
    return nesting.in_tasks(effects_of(turn).journal, find)
