"""Joining and leaving the line for an identity, and passing over those who are silent.

None of this locks the fence. The line only decides who tries next, and grants nothing.
"""

from continuity.db import statements
from continuity.db.transactions import Database, Transaction
from continuity.models import Waiter
from continuity.protocol.waiting import JoinLine, LeaveLine, RollCall
from continuity.store.waiting import notifications, readers

# In seconds, for SQLite's lock. It is short, because giving up only costs the others a roll call.
BRIEF_WAIT = 0.25
# Shorter, because the first waiter may be waiting for that lock too.
WAIT_TO_PASS_OVER = 0.05
OWN_ROW = "identity = %s AND holder = %s"


def join(database: Database, asked: JoinLine) -> int:
    identity, holder = asked.identity, asked.holder

    def take_ticket(transaction: Transaction) -> int:
        own, last = _own_and_last_ticket(transaction, identity, holder)
        if own is not None:
            beat = f"UPDATE continuity_waiter SET beats = beats + 1 WHERE {OWN_ROW}"
            statements.change(transaction, beat, [identity, holder])
            return own
        ticket = min(asked.ticket or last + 1, last + 1)
        while own is None:
            # Of those who take the same ticket at once, one gets it and the others try again.
            columns = ["identity", "holder", "ticket"]
            transaction.dialect.insert_missing(Waiter, columns, [[identity, holder, ticket]])
            own, last = _own_and_last_ticket(transaction, identity, holder)
            ticket = last + 1
        return own

    lock_wait = BRIEF_WAIT if asked.lock_wait_ms is None else asked.lock_wait_ms / 1000
    return database.write_one_by_one(take_ticket, lock_wait=lock_wait)


def leave(database: Database, asked: LeaveLine) -> None:
    def remove_and_tell(transaction: Transaction) -> None:
        remove(transaction, asked.identity, asked.holder)
        notifications.lines_moved(transaction, [asked.identity])

    own, _ = database.read(lambda txn: _own_and_last_ticket(txn, asked.identity, asked.holder))
    if own is not None:
        database.write_one_by_one(remove_and_tell, lock_wait=BRIEF_WAIT)


def remove(transaction: Transaction, identity: str, holder: str) -> None:
    delete = f"DELETE FROM continuity_waiter WHERE {OWN_ROW}"
    statements.change(transaction, delete, [identity, holder])


def roll_call(database: Database, asked: RollCall) -> bool:
    def answer(transaction: Transaction) -> bool:
        update = f"UPDATE continuity_waiter SET answered_at_fence = %s WHERE {OWN_ROW}"
        if not statements.change(transaction, update, [asked.fence, asked.identity, asked.holder]):
            return False
        if asked.first_ticket is not None:
            _pass_over_the_silent(transaction, asked)
        return True

    lock_wait = BRIEF_WAIT if asked.first_ticket is None else WAIT_TO_PASS_OVER
    return database.write_one_by_one(answer, lock_wait=lock_wait)


def _pass_over_the_silent(transaction: Transaction, asked: RollCall) -> None:
    """Removes the first waiter even if it has answered, because it has not taken the lease."""
    line = readers.read(transaction, [asked.identity])[asked.identity].line
    as_asked = asked.fence, asked.first_ticket, asked.first_beats
    if line.free_ms is None or (line.fence, line.first_ticket, line.first_beats) != as_asked:
        return
    waiters = transaction.rows(Waiter).filter(identity=asked.identity, ticket__gt=line.first_ticket)
    alive = waiters.filter(answered_at_fence=asked.fence).order_by("ticket")
    first_alive = alive.values_list("ticket", flat=True).first()
    if first_alive is None or not _claim_roll_call(transaction, asked):
        return
    # Clear the answers, or each waiter that answered and then died would cost a roll call.
    # This comes before the line moves, so that it clears no answer to the next roll call.
    alive.update(answered_at_fence=None)
    delete = "DELETE FROM continuity_waiter WHERE identity = %s AND ticket >= %s AND ticket < %s"
    statements.change(transaction, delete, [asked.identity, line.first_ticket, first_alive])
    notifications.lines_moved(transaction, [asked.identity])


def _claim_roll_call(transaction: Transaction, asked: RollCall) -> bool:
    """Only one caller may act on it. A second would find the answers cleared, and spare nobody."""
    beat = (
        "UPDATE continuity_waiter SET beats = beats + 1 "
        "WHERE identity = %s AND ticket = %s AND beats = %s"
    )
    first = [asked.identity, asked.first_ticket, asked.first_beats]
    return bool(statements.change(transaction, beat, first))


def _own_and_last_ticket(
    transaction: Transaction, identity: str, holder: str
) -> tuple[int | None, int]:
    select = (
        f"SELECT (SELECT ticket FROM continuity_waiter WHERE {OWN_ROW}), "
        "(SELECT MAX(ticket) FROM continuity_waiter WHERE identity = %s)"
    )
    [(own, last)] = statements.fetch(transaction, select, [identity, holder, identity])
    return own, last or 0
