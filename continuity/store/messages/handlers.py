"""Which rules each of the inbox's operations runs, and in what kind of transaction."""

from continuity.conf import config
from continuity.protocol import claims, messages, outbox, validation
from continuity.protocol import turns as turn_calls
from continuity.protocol.attempts import NoteSteps
from continuity.protocol.operations import Page
from continuity.protocol.schedules import SchedulePage, SetSchedule, Unschedule
from continuity.protocol.stops import Interrupt, InterruptCurrent
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import refusals
from continuity.store.messages import (
    cancelling,
    claiming,
    ending,
    fast_send,
    interrupting,
    mailboxes,
    reading,
    removal,
    schedules,
    sending,
    timed_work,
    turns,
)
from continuity.store.sessions import snapshots
from continuity.types import DONE, Message, Schedule


@perform.register
def _send(asked: messages.Send, context: Context) -> Message:
    call = asked, context.access, context.request_id
    if asked.interrupt:
        return context.database.write(lambda txn: interrupting.send(txn, *call))
    return fast_send.send(context.database, *call)


@perform.register
def _interrupt(asked: Interrupt, context: Context) -> bool:
    call = asked, context.access, context.request_id
    return context.database.write(lambda txn: interrupting.interrupt(txn, *call))


@perform.register
def _interrupt_current(asked: InterruptCurrent, context: Context) -> bool:
    call = asked, context.access
    return context.database.write(lambda txn: interrupting.interrupt_current(txn, *call))


@perform.register
def _get(asked: messages.GetMessage, context: Context) -> Message | None:
    return context.database.read(
        lambda txn: reading.get(txn, asked.identity, asked.message_id, context.access)
    )


@perform.register
def _list(asked: messages.MessagePage, context: Context) -> Page[Message]:
    return reading.page(context.database, asked, context.access)


@perform.register
def _cancel(asked: messages.Cancel, context: Context) -> bool:
    key = asked.identity, asked.message_id
    return context.database.write(
        lambda txn: interrupting.cancel(txn, *key, context.access, context.request_id)
    )


@perform.register
def _cancel_named(asked: messages.CancelNamed, context: Context) -> bool:
    call = asked.identity, asked.name, context.access
    return context.database.write(lambda txn: cancelling.cancel_named(txn, *call))


@perform.register
def _schedule(asked: SetSchedule, context: Context) -> Schedule:
    return context.database.write(
        lambda txn: schedules.put(mailboxes.lock(txn, asked.identity), asked)
    )


@perform.register
def _unschedule(asked: Unschedule, context: Context) -> bool:
    return context.database.write(lambda txn: schedules.unschedule(txn, asked.identity, asked.name))


@perform.register
def _list_schedules(asked: SchedulePage, context: Context) -> Page[Schedule]:
    return schedules.page(context.database, asked, context.access)


@perform.register
def _retry(asked: messages.Retry, context: Context) -> bool:
    return context.database.write(lambda txn: sending.retry(txn, asked.identity, asked.message_id))


@perform.register
def _claim(asked: claims.Claim, context: Context) -> claims.Claimed:
    return claiming.claim(context.database, asked, context.access)


@perform.register
def _promote_timers(asked: claims.PromoteTimers, context: Context) -> bool:
    return context.database.write(timed_work.do_some)


@perform.register
def _remove_expired(asked: claims.RemoveExpired, context: Context) -> bool:
    return removal.sweep_now_and_then(context.database)


@perform.register
def _begin_step(asked: turn_calls.BeginStep, context: Context) -> turn_calls.Step:
    return refusals.write(context.database, lambda txn: turns.begin_step(txn, asked))


@perform.register
def _note_steps(asked: NoteSteps, context: Context) -> None:
    context.database.write(lambda txn: turns.note_steps(txn, asked))


@perform.register
def _record_step(asked: turn_calls.RecordStep, context: Context) -> turn_calls.Step:
    validation.size_of("A step's result", len(asked.result), config().max_message_bytes)
    validation.size_of("A step's journal", len(asked.journal or b""), config().largest_journal)
    return refusals.write(context.database, lambda txn: turns.record_step(txn, asked))


@perform.register
def _forget_step(asked: turn_calls.ForgetStep, context: Context) -> None:
    refusals.write(context.database, lambda txn: turns.forget_step(txn, asked))


@perform.register
def _take_more(asked: turn_calls.TakeMore, context: Context) -> list[Message]:
    return refusals.write(context.database, lambda txn: turns.take_more(txn, asked))


@perform.register
def _end_turn(asked: turn_calls.EndTurn, context: Context) -> str | None:
    prepared, database = _prepare(asked), context.database
    # The usual case after turn.commit() in a transaction, when the next turn may have the lock.
    is_commit = isinstance(asked.outcome, turn_calls.Done)
    if not is_commit and database.read(lambda txn: turns.has_committed(txn, asked)):
        return DONE
    return refusals.write(database, lambda txn: ending.end_one(txn, prepared, context.access))


@perform.register
def _end_turns(asked: turn_calls.EndTurns, context: Context) -> list[str | None]:
    group = list(map(_prepare, asked.turns))
    return refusals.write(
        context.database, lambda txn: ending.end_group(txn, group, context.access)
    )


def _prepare(asked: turn_calls.EndTurn) -> ending.Ending:
    if asked.last_piece:
        validation.size_of("A stored stream", asked.last_piece.end, config().largest_stream)
    if not isinstance(done := asked.outcome, turn_calls.Done):
        return ending.Ending(asked, None)
    sent = outbox.data_sizes(done.outbox)
    validation.size_of("A message", max(sent, default=0), config().max_message_bytes)
    validation.size_of("All that one turn sends", sum(sent), config().largest_outbox)
    validation.size_of("A result", len(done.result or b""), config().max_message_bytes)
    if not done.save:
        return ending.Ending(asked, None)
    validation.snapshot_size(len(done.save.data), config().max_snapshot_bytes)
    return ending.Ending(asked, snapshots.prepare(done.save))
