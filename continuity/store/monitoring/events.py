"""Recording events in the transaction of their change, and keeping their number bounded."""

from collections.abc import Sequence
from functools import partial

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from continuity.concurrency import commit_hooks
from continuity.concurrency.logs import logger
from continuity.db.transactions import Transaction
from continuity.db.values import narrowed
from continuity.models import AuditEvent, Fence
from continuity.signals import event_recorded
from continuity.types import Event

Kind = AuditEvent.Kind

# For each identity and kind. Operators' events count separately, so routine events evict none.
KEEP = 100
ACQUISITIONS_BETWEEN_TRIMS = 50
ROWS_AT_ONCE = 4000
COLUMNS = [each.attname for each in AuditEvent._meta.fields if not each.primary_key]


def record(
    transaction: Transaction, fence: Fence, kind: Kind, token: int | None, **details: object
) -> None:
    """`fence` is the row as it was locked. Without a token, the event records the fence."""
    by_holder = token == fence.fence and kind != Kind.LEASE_REVOKED
    presented = fence.fence if token is None else token
    holder = fence.holder if by_holder else ""
    add(transaction, [new(transaction, fence.identity, kind, presented, holder, details)])
    trim(transaction, [fence.identity])


def record_acquisitions(
    transaction: Transaction, fences: Sequence[Fence], holder: str, ttl_ms: int
) -> None:
    def describe(fence: Fence) -> AuditEvent:
        kind, details = Kind.LEASE_ACQUIRED, {"holder": holder, "ttl_ms": ttl_ms}
        if fence.holder not in ("", holder):
            kind = Kind.LEASE_TAKEN_OVER
            details |= {"previous_holder": fence.holder, "previous_token": fence.fence}
        return new(transaction, fence.identity, kind, fence.fence + 1, holder, details)

    add(transaction, [describe(fence) for fence in fences])
    due = [each for each in fences if (each.acquisitions + 1) % ACQUISITIONS_BETWEEN_TRIMS == 0]
    trim(transaction, [fence.identity for fence in due])


def new(
    transaction: Transaction,
    identity: str,
    kind: Kind,
    token: int,
    holder: str,
    details: dict[str, object],
) -> AuditEvent:
    if confirmation := transaction.actor.confirmation:
        details = details | {"confirmation": confirmation}
    return AuditEvent(
        identity=identity,
        kind=kind.value,
        at=transaction.now,
        actor=transaction.actor.name or holder,
        by_operator=transaction.actor.is_operator,
        fencing_token=token,
        details=details,
    )


def add(transaction: Transaction, rows: Sequence[AuditEvent]) -> None:
    connection = transaction.dialect.connection

    def announce() -> None:
        for event in (narrowed(Event, row) for row in rows):
            if event.kind == Kind.LEASE_TAKEN_OVER:
                _log_takeover(event)
            if event_recorded.has_listeners(Event):
                send = partial(
                    event_recorded.send_robust, Event, event=event, using=connection.alias
                )
                commit_hooks.run(event.identity, send)

    values = [{name: getattr(row, name) for name in COLUMNS} for row in rows]
    transaction.compiled(AuditEvent).create_many(values)
    if rows:
        connection.on_commit(announce, robust=True)


def trim(transaction: Transaction, identities: Sequence[str]) -> None:
    rank = Window(RowNumber(), [F("identity"), F("kind"), F("by_operator")], F("id").desc())
    for chunk in transaction.chunks(identities):
        ranked = transaction.rows(AuditEvent).filter(identity__in=chunk).annotate(rank=rank)
        surplus = list(ranked.filter(rank__gt=KEEP).values_list("pk", flat=True))
        transaction.delete_by_key(AuditEvent, surplus)


def _log_takeover(event: Event) -> None:
    logger.warning(
        "%r took %r over from %r, whose lease had expired. The token is now %d.",
        event.details["holder"],
        event.identity,
        event.details["previous_holder"],
        event.fencing_token,
    )
