"""The record of a message's attempts."""

from collections.abc import Sequence
from dataclasses import dataclass

from continuity.db.transactions import Transaction
from continuity.models import InboxMessage


@dataclass(frozen=True)
class EndedAttempt:
    row: InboxMessage
    """The turn's own message, locked, as it was while the attempt ran."""
    outcome: str
    error: str | None = None


def record(transaction: Transaction, ended: Sequence[EndedAttempt]) -> None:
    """Records attempts that did not commit. One that commits is described by its message's row."""
