"""Which rules each of the inbox's operations runs, and in what kind of transaction."""

from continuity.conf import config
from continuity.protocol import messages, validation
from continuity.protocol.operations import Page
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import refusals
from continuity.store.messages import claiming, reading, sending, turns
from continuity.store.sessions import snapshots
from continuity.types import DONE, Message


@perform.register
def _send(asked: messages.Send, context: Context) -> Message:
    return context.database.write(
        lambda txn: sending.send(txn, asked, context.access, request_id=context.request_id)
    )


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
        lambda txn: sending.cancel(txn, *key, context.access, context.request_id)
    )


@perform.register
def _retry(asked: messages.Retry, context: Context) -> bool:
    return context.database.write(lambda txn: sending.retry(txn, asked.identity, asked.message_id))


@perform.register
def _claim(asked: messages.Claim, context: Context) -> messages.Claimed:
    return claiming.claim(context.database, asked, context.access)


@perform.register
def _begin_step(asked: messages.BeginStep, context: Context) -> messages.Step:
    with refusals.noted(database := context.database):
        return database.read(lambda txn: turns.begin_step(txn, asked))


@perform.register
def _record_step(asked: messages.RecordStep, context: Context) -> messages.Step:
    validation.size_of("A step's result", len(asked.result), config().max_message_bytes)
    validation.size_of("A step's journal", len(asked.journal or b""), config().largest_journal)
    return refusals.write(context.database, lambda txn: turns.record_step(txn, asked))


@perform.register
def _forget_step(asked: messages.ForgetStep, context: Context) -> None:
    refusals.write(context.database, lambda txn: turns.forget_step(txn, asked))


@perform.register
def _take_more(asked: messages.TakeMore, context: Context) -> list[Message]:
    return refusals.write(context.database, lambda txn: turns.take_more(txn, asked))


@perform.register
def _commit(asked: messages.CommitTurn, context: Context) -> None:
    _check_sizes(asked)
    save = snapshots.prepare(asked.save) if asked.save else None
    refusals.write(context.database, lambda txn: turns.commit(txn, asked, save, context.access))


@perform.register
def _end_attempt(asked: messages.EndAttempt, context: Context) -> str | None:
    # The usual case after turn.commit() in a transaction, when the next turn may have the lock.
    if context.database.read(lambda txn: turns.has_committed(txn, asked)):
        return DONE
    return context.database.write(lambda txn: turns.end_attempt(txn, asked))


def _check_sizes(asked: messages.CommitTurn) -> None:
    sent = [len(each.data) for each in asked.outbox if isinstance(each, messages.Send)]
    validation.size_of("A message", max(sent, default=0), config().max_message_bytes)
    validation.size_of("All that one turn sends", sum(sent), config().largest_outbox)
    validation.size_of("A result", len(asked.result or b""), config().max_message_bytes)
    if asked.save:
        validation.snapshot_size(len(asked.save.data), config().max_snapshot_bytes)
