"""Reads what a claim hands to its worker: each turn's message, record and small state."""

from collections.abc import Container, Mapping, Sequence
from contextlib import suppress

from continuity.conf import config
from continuity.db import statements
from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import InboxMessage
from continuity.protocol import tracing
from continuity.protocol.access import Access, Level
from continuity.protocol.claims import Claim, longest_match
from continuity.protocol.claims import ClaimedTurn as ClaimedTurn
from continuity.protocol.operations import BoundGrant
from continuity.store.leases import fences
from continuity.store.messages import parts, reading, rows, suspects
from continuity.store.sessions import initial_state, records
from continuity.types import RUNNING, LeaseGrant


def read(
    transaction: Transaction,
    asked: Claim,
    begun: Sequence[InboxMessage],
    grants: Mapping[str, LeaseGrant],
    new_ids: Container[str],
) -> list[ClaimedTurn]:
    """`new_ids` has the messages that have never had an attempt before."""

    def as_turn(row: InboxMessage) -> ClaimedTurn:
        try:
            message, unreadable = reading.with_data(transaction, row, payloads), None
        except (Corruption, EncryptionKeyMissing) as error:
            message, unreadable = row.as_message(), error.detail
        trace = _trace(transaction, row, payloads[parts.TRACE].get(row.id))
        is_retry = row.id not in new_ids
        suspicion, limit = _suspicion(row, asked), config().max_stream_bytes
        return ClaimedTurn(
            *bound[row.identity], message, unreadable, trace, is_retry, suspicion, limit
        )

    if not begun:
        return []
    bound = initial_state.bind(transaction, grants)
    unbound = {key: grant for key, grant in grants.items() if key not in bound}
    for record in records.start_all(transaction, list(unbound.values())):
        grant = unbound[record.identity]
        bound[record.identity] = BoundGrant(**vars(grant), record=record), True
    payloads = parts.fetch_several(transaction, begun, [*reading.FOR_HANDLER, parts.TRACE])
    return list(map(as_turn, begun))


def of_earlier_copy(database: Database, asked: Claim, access: Access) -> list[ClaimedTurn]:
    """The turns that an earlier copy of this claim has begun, and that are still running."""

    def running(transaction: Transaction) -> list[InboxMessage]:
        # Plain SQL, because every claim over HTTP runs this, and compiled rows cannot join.
        found = statements.fetch(
            transaction,
            f"SELECT {rows.COLUMNS_SQL} FROM continuity_inboxmessage m "
            "JOIN continuity_fence f ON f.identity = m.identity AND f.fence = m.fencing_token "
            "WHERE m.state = %s AND m.ended_at IS NULL AND m.holder = %s AND f.holder = m.holder",
            [RUNNING, asked.holder],
        )
        permitted = access.prefixes(Level.WRITE)
        return [
            row for row in map(rows.from_plain_sql, found) if row.identity.startswith(permitted)
        ]

    def read_again(transaction: Transaction) -> list[ClaimedTurn]:
        begun = running(transaction)
        grants = {
            identity: LeaseGrant(identity, fence.fence, fence.holder, fence.ttl_ms)
            for identity, fence in fences.lock_existing(
                transaction, [row.identity for row in begun]
            ).items()
            if fence.holder == asked.holder
        }
        return read(transaction, asked, [r for r in begun if r.identity in grants], grants, ())

    return database.write(read_again) if database.poll(running) else []


def _suspicion(row: InboxMessage, asked: Claim) -> int:
    if not row.crashes:
        return 0
    limits = {each.prefix: each.attempts for each in asked.handlers}
    limit = limits.get(longest_match(limits, row.identity) or "", 0)
    return suspects.suspicion_of(row.crashes, row.attempts >= limit)


def _trace(transaction: Transaction, row: InboxMessage, payload: bytes | None) -> str | None:
    """None for an unreadable trace. The turn still runs, without a link to the sender's span."""
    if payload:
        with suppress(Corruption, EncryptionKeyMissing):
            return tracing.valid(
                parts.content_of(transaction, row, parts.TRACE, payload).decode("latin-1")
            )
    return None
