"""What the adapters need from a turn, besides its public calls.

No other module of an adapter imports the inbox's internals.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from typing import Any

from continuity.concurrency.context import bound
from continuity.errors import TooLarge
from continuity.holding.turn_context import lent
from continuity.inbox import Inbox, Turn, journal_context
from continuity.inbox.journal import TAKES, Occurrence
from continuity.inbox.journal import Journal as Journal
from continuity.inbox.recorded import OpenStep as OpenStep
from continuity.inbox.turn import effects_of, running_turns, step_listeners
from continuity.inbox.turn import open_step as open_step
from continuity.protocol import turns, validation
from continuity.protocol.backend import Backend
from continuity.types import Message

# Finding the turn


def checked_turn(turn: object) -> Turn:
    if not isinstance(turn, Turn):
        raise validation.invalid("turn", "must be what an inbox's handler is given")
    return turn


def running_turn() -> Turn | None:
    return next(reversed(running_turns.get()), None)


def turn_on(backend: Backend, identity: str) -> Turn | None:
    """The caller's running turn on this identity in this store, if it has one."""
    lease, _ = lent(backend, identity) or (None, None)
    return next((each for each in running_turns.get() if effects_of(each).lease is lease), None)


def backend_of_turn(turn: Turn) -> Backend:
    return effects_of(turn).lease.backend


def backend_of_inbox(inbox: Inbox) -> Backend:
    return inbox._backend


def copy_chunks(turn: Turn) -> list[bytes]:
    """A list that gets each further chunk of the turn, also those that a reused step emits."""
    return effects_of(turn).output.copy_chunks()


# Messages


def unique_message_id(message: Message) -> str:
    """The same in every attempt at a message, and new when the message's id is reused."""
    return unique_id_of(message.message_id, message.sent_at)


def unique_id_of(message_id: str, sent_at: datetime) -> str:
    return f"{message_id} {round(sent_at.timestamp() * 1000)}"


def message_id_in(unique_id: str) -> str:
    return unique_id.rpartition(" ")[0]


def take_more_calls(turn: Turn) -> list[int]:
    """The numbers of the take_more() calls whose messages the handler has been given so far."""
    return effects_of(turn).handed


def messages_taken_by(turn: Turn, call: int) -> list[Message]:
    """Replays that call of take_more(), which blocks. It takes no new message."""
    effects = effects_of(turn)
    return effects.persist(turns.TakeMore(*effects.key, call, validation.MAX_INBOX_BATCH))


# The commit


def save_with_commit(turn: Turn, data: bytes, *, keep_history: bool) -> None:
    """As turn.save(), but the commit can also delete the session's history."""
    effects_of(turn).save(data, keep_history)


def after_attempt(turn: Turn, call: Callable[[], Awaitable[None]]) -> None:
    """Awaits call() once the turn has tried to commit, unless the worker dies first."""
    effects_of(turn).follow_ups.append(call)


def ignore_abandoned_steps(turn: Turn) -> None:
    """The commit will not report the recorded steps that this attempt did not reach."""
    effects_of(turn).may_have_steps = False


# Steps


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
    """The listener gets each step that is opened in the block, and may refuse it by raising."""
    return bound(step_listeners, (*step_listeners.get(), (turn, listener)))


def count_steps_reached(turn: Turn) -> int:
    return len(effects_of(turn).journal.counts.reached)


def is_in_a_step(turn: Turn) -> bool:
    """Whether a retry could skip the running code: it is in a step's call or a framework's task."""
    return (effects := effects_of(turn)).current_journal() is not effects.journal


def enclosing_step_key(turn: Turn) -> str | None:
    """The key of the innermost step whose call is running this code."""
    return enclosing_journal(turn).step_key


def enclosing_step_name(turn: Turn) -> str | None:
    """The enclosing step's full name, with its arguments' digest and its number."""
    step = enclosing_journal(turn).parent
    uses = (each for each in step.actions if isinstance(each, Occurrence)) if step else ()
    return next((each.step for each in uses), None)


# Journals


def enclosing_journal(turn: Turn) -> Journal:
    """The journal of the innermost step whose call is running, or else the handler's."""
    return journal_context.enclosing_call(effects_of(turn).journal)


def current_journal(turn: Turn) -> Journal:
    """As enclosing_journal(), but a framework's task counts too."""
    return effects_of(turn).current_journal()


def journals_from(turn: Turn, find: journal_context.FindJournal) -> AbstractContextManager[None]:
    """In the block, find() gives the journal of the framework's running task, or None."""
    return journal_context.in_tasks(effects_of(turn).journal, find)


def has_taken_more(journal: Journal) -> bool:
    return any(isinstance(each, Occurrence) and each.signature == TAKES for each in journal.actions)


def dump_chunks(journal: Journal) -> list[list[Any]]:
    return [each for each in journal.dump() if each[0] == "emit"]


def dump_without_chunks(journal: Journal) -> list[list[Any]]:
    return [each for each in journal.dump() if each[0] != "emit"]


def work_locals(turn: Turn) -> dict[str, Any]:
    """An adapter's own data, kept with the running handler, step call or framework task."""
    # A WeakKeyDictionary would leak the turn whenever this data refers to it.
    found: dict[str, Any] = vars(effects_of(turn).current_journal()).setdefault("adapters", {})
    return found
