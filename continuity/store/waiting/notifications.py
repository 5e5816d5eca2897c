"""Tells the pollers that a state may have changed. A lost notification costs only time."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from continuity.db.statements import placeholders
from continuity.db.transactions import Transaction
from continuity.fields import DatabaseNow
from continuity.models import Fence, Watcher
from continuity.store.waiting.poller import poller_without_notifications

# A notification's topic is an identity, or this for new work. No identity has a slash.
WORK_TOPIC = "/work"
IS_WATCHED: Any = Exists(
    QuerySet(Watcher).filter(identity=OuterRef("pk"), expires_at__gt=DatabaseNow())
)


def queues_moved(transaction: Transaction, identities: Sequence[str]) -> None:
    """After a lease has ended, or a waiter has left."""
    if transaction.dialect.has_notifications:
        for chunk in transaction.chunks(identities):
            among = placeholders(chunk)
            awaited = f"SELECT DISTINCT identity FROM continuity_waiter WHERE identity IN {among}"
            transaction.dialect.notify_about(awaited, chunk)
    _tell_this_process(transaction, identities)


def state_changed(transaction: Transaction, *fences: Fence) -> None:
    """After these identities' snapshots may have changed, or one of their messages has ended."""
    _tell_other_processes(transaction, [each.identity for each in fences if each.may_be_watched])
    _tell_this_process(transaction, [each.identity for each in fences])


def work_arrived(transaction: Transaction) -> None:
    tell_watchers(transaction, WORK_TOPIC)


def tell_watchers(transaction: Transaction, identity: str) -> None:
    _tell_other_processes(transaction, [identity])
    _tell_this_process(transaction, [identity])


def _tell_other_processes(transaction: Transaction, topics: Sequence[str]) -> None:
    dialect = transaction.dialect
    if dialect.has_notifications and topics:
        dialect.notify_about(
            "SELECT DISTINCT identity FROM continuity_watcher "
            f"WHERE identity IN {placeholders(topics)} AND expires_at > {dialect.now_ms_sql}",
            topics,
        )


def _tell_this_process(transaction: Transaction, identities: Sequence[str]) -> None:
    connection = transaction.dialect.connection
    poller = poller_without_notifications(connection.alias)
    # Django has no commit hooks for a transaction that is managed by hand.
    if poller and (connection.in_atomic_block or connection.get_autocommit()):
        for identity in poller.topics.keys() & identities:
            connection.on_commit(partial(poller.listener.notify, identity))
