"""A session belongs to the identity whose record binds it or whose snapshot it is."""

from continuity.db.transactions import Transaction, expect_rows
from continuity.errors import SessionConflict
from continuity.models import ContinuityRecord, SessionOwner, SessionSnapshot


def owner_of(transaction: Transaction, session_id: str) -> str | None:
    owners = transaction.rows(SessionOwner).filter(pk=session_id)
    return owners.values_list("identity", flat=True).first()


def claim(transaction: Transaction, identity: str, session_id: str) -> None:
    columns = ["session_id", "identity"]
    transaction.dialect.insert_missing(SessionOwner, columns, [[session_id, identity]])
    if not transaction.latest(SessionOwner).filter(pk=session_id, identity=identity).exists():
        raise SessionConflict(
            f"Session {session_id!r} belongs to another identity.",
            identity=identity,
            session_id=session_id,
        )


def give_up_if_unused(transaction: Transaction, identity: str, session_id: str) -> None:
    bound = transaction.latest(ContinuityRecord).filter(pk=identity, session_id=session_id)
    saved = transaction.latest(SessionSnapshot).filter(pk=session_id)
    if not bound.exists() and not saved.exists():
        owners = transaction.rows(SessionOwner).filter(pk=session_id, identity=identity)
        expect_rows(owners.delete()[0])
