"""The replies that an identity awaits, for verifying, exporting and importing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from continuity.db.transactions import Transaction
from continuity.models import AwaitedReply, InboxMessage
from continuity.models.messages import digest
from continuity.store.messages import reading, replies, rows
from continuity.store.messages.upkeep import KeptMessage
from continuity.types import ENDED_STATES

_ASKED: Any = QuerySet(InboxMessage).filter(pk=OuterRef("message"))
_NAMES_OF_ASKED: Any = Subquery(_ASKED.values("identity")), Subquery(_ASKED.values("message_id"))


@dataclass(frozen=True)
class Ask:
    """An awaited reply, with what a store that lacks the asked message needs to send it."""

    identity: str
    number: int
    message: str
    asked_identity: str
    """This and `asked_message_id` are empty if the asked message is missing."""
    asked_message_id: str

    @property
    def id(self) -> str:
        """The id of the AwaitedReply, and later of the reply's message."""
        return digest(self.message, self.identity)

    def __str__(self) -> str:
        return (
            f"{self.identity!r} awaits the reply to message {self.asked_message_id!r} "
            f"of {self.asked_identity!r}"
        )


def all_of(transaction: Transaction, identity: str) -> Iterator[Ask]:
    """In the order of asking."""
    own = transaction.compiled(AwaitedReply).without_lock().filter(identity=identity)
    found = own.order_by("number").values_list("number", "message", *_NAMES_OF_ASKED)
    for number, message, asked_identity, message_id in found:
        yield Ask(identity, number, message, asked_identity or "", message_id or "")


def problems(asks: Iterable[Ask], messages: Iterable[KeptMessage]) -> Iterator[str]:
    if not (asks := list(asks)):
        return
    own = {each.row.id: each.row.number for each in messages}
    numbers = set(own.values())
    for ask in asks:
        if ask.id in own:
            yield f"It awaits the reply to message {ask.asked_message_id!r}, but has it already."
        elif ask.number in numbers:
            yield f"The number {ask.number}, which is reserved for a reply, is in use."
        numbers.add(ask.number)


def insert(transaction: Transaction, asks: Iterable[Ask]) -> None:
    """Call attach() for each, once the asked messages are there."""
    for ask in asks:
        transaction.compiled(AwaitedReply).create(
            id=ask.id, identity=ask.identity, message=ask.message, number=ask.number
        )


def can_be_answered(transaction: Transaction, ask: Ask) -> bool:
    """Whether the store has the asked message or the reply. Raises if the result is unreadable."""
    if rows.by_id(transaction, [ask.id]):
        return True
    if (asked := _asked(transaction, ask)) and asked.state in ENDED_STATES:
        _result_of(transaction, asked)
    return asked is not None


def attach(transaction: Transaction, ask: Ask) -> bool:
    """Makes the asked message's end send the reply. True if it had to be sent now instead."""
    found = _asked(transaction, ask)
    asked = found and rows.lock_after_leader(transaction, found)
    awaiting = transaction.rows(AwaitedReply).filter(message=ask.message)
    if ask.id not in (askers := list(awaiting.values_list("pk", flat=True))):
        return False
    if asked is None:
        message_ids = {ask.message: ask.asked_message_id}
        replies.send_for_erased(transaction, ask.asked_identity, message_ids)
        return True
    asked = rows.update(transaction, asked, askers=max(asked.askers, len(askers)))
    # An end through another Galera node must conflict with this, even if the count is the same.
    transaction.dialect.rewrite(InboxMessage, "askers", [asked.id])
    if asked.state not in ENDED_STATES:
        return False
    # A message that has been replaced since has another message_id.
    as_asked = rows.with_values(asked, message_id=ask.asked_message_id)
    replies.send(transaction, [as_asked], _result_of(transaction, asked))
    return True


def _asked(transaction: Transaction, ask: Ask) -> InboxMessage | None:
    found = rows.by_id(transaction, [ask.message])
    return next((row for row in found if row.identity == ask.asked_identity), None)


def _result_of(transaction: Transaction, row: InboxMessage) -> bytes | None:
    whole = row.has_result and reading.find_whole(transaction, row.identity, row.message_id)
    return whole[1].result if whole else None
