"""Tells the pollers that a state may have changed. A lost notification costs only time.

PostgreSQL is notified after the commit, in a statement of its own. A transaction with a NOTIFY
would hold a lock for the whole server until it is on disk, and would fail if the server's queue of
notifications were full.
"""

import weakref
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from django import db
from django.db.models import Exists, OuterRef, QuerySet

from continuity.concurrency.logs import logger
from continuity.db.libraries import django_state
from continuity.db.transactions import Database, Transaction
from continuity.errors import Unavailable
from continuity.fields import DatabaseNow
from continuity.models import Fence, Watcher
from continuity.store.waiting.poller import poller_without_notifications

# A notification's topic is an identity, a stop_topic(), or this. No identity has a slash.
# After a space, a notification may have a hint for the topic's readers.
WORK_TOPIC = "/work"
_WATCHERS: QuerySet[Watcher] = QuerySet(Watcher).filter(expires_at__gt=DatabaseNow())
IS_WATCHED: Any = Exists(_WATCHERS.filter(identity=OuterRef("pk")))
IS_WORK_WATCHED: Any = Exists(_WATCHERS.filter(identity=WORK_TOPIC))
WATCHED = (
    "SELECT DISTINCT identity FROM continuity_watcher WHERE identity = ANY(%s) AND expires_at > {}"
)
AWAITED = "SELECT DISTINCT identity FROM continuity_waiter WHERE identity = ANY(%s)"
UNCHECKED = "SELECT unnest(%s::text[]) AS identity"
_PENDING = "_continuity_notifications"

_failing: set[str] = set()
"""The aliases on which the last notification has failed."""


class _WorkIsWatched:
    """The key of a transaction's note."""


class _Pending:
    """What one transaction has to announce. One statement sends it all."""

    def __init__(self, alias: str) -> None:
        self.alias = alias
        self.topics: defaultdict[str, set[str]] = defaultdict(set)
        """The topics, keyed by the select that finds which of them have a listener."""

    def send(self) -> None:
        """Never raises a database error, because the write has been committed."""
        topics = {select: list(each) for select, each in self.topics.items()}
        self.topics.clear()
        # An earlier commit hook may have left a transaction open.
        if not topics or (database := Database(self.alias)).joined:
            return

        def notify(transaction: Transaction) -> None:
            select = " UNION ".join(topics).format(transaction.dialect.now_ms_sql)
            transaction.dialect.notify_about(select, list(topics.values()))

        try:
            database.poll(notify)
        except (Unavailable, db.Error) as error:
            if self.alias not in _failing:
                _failing.add(self.alias)
                cause = error.__cause__ or error
                logger.warning("A notification failed, so waits may take until a poll: %s", cause)
        else:
            _failing.discard(self.alias)


def queues_moved(transaction: Transaction, identities: Sequence[str]) -> None:
    """After a lease has ended, or a waiter has left."""
    _tell_other_processes(transaction, AWAITED, identities)
    _tell_this_process(transaction, identities)


def leases_ended(transaction: Transaction, fences: Sequence[Fence]) -> None:
    awaited = [
        each.identity for each in fences if _may_be_watched(transaction, each.may_be_awaited)
    ]
    _tell_other_processes(transaction, AWAITED, awaited)
    _tell_this_process(transaction, [each.identity for each in fences])


def state_changed(transaction: Transaction, *fences: Fence) -> None:
    """After these identities' snapshots may have changed, or one of their messages has ended."""
    watched = [
        each.identity for each in fences if _may_be_watched(transaction, each.may_be_watched)
    ]
    _tell_other_processes(transaction, WATCHED, watched)
    _tell_this_process(transaction, [each.identity for each in fences])


def note_whether_work_is_watched(transaction: Transaction, is_watched: bool) -> None:
    """Takes the value of IS_WORK_WATCHED, which may save work_arrived() a statement."""
    transaction.notes[_WorkIsWatched] = is_watched


def work_arrived(transaction: Transaction, identity: str | None = None) -> None:
    """`identity` has a message that is due. Its workers can then claim without a poll."""
    if _may_be_watched(transaction, transaction.notes.get(_WorkIsWatched, True)):
        if identity:
            _tell_other_processes(transaction, UNCHECKED, [f"{WORK_TOPIC} {identity}"])
        else:
            _tell_other_processes(transaction, WATCHED, [WORK_TOPIC])
    _tell_this_process(transaction, [WORK_TOPIC])


def tell_watchers(transaction: Transaction, *identities: str) -> None:
    _tell_other_processes(transaction, WATCHED, identities)
    _tell_this_process(transaction, identities)


def stop_topic(worker: str) -> str:
    return f"/stops/{worker}"


def stop_arrived(transaction: Transaction, worker: str) -> None:
    _tell_other_processes(transaction, UNCHECKED, [stop_topic(worker)])
    _tell_this_process(transaction, [stop_topic(worker)])


def _may_be_watched(transaction: Transaction, was_watched: bool) -> bool:
    """A caller's transaction can last long, so a wait may begin between its write and its end."""
    return was_watched or not transaction.is_read_committed


def _tell_other_processes(transaction: Transaction, select: str, topics: Sequence[str]) -> None:
    connection = transaction.dialect.connection
    if not (transaction.dialect.has_notifications and topics):
        return
    # A TestCase never commits, and a transaction that is managed by hand has no commit hooks.
    if django_state.has_transaction(connection) and (
        django_state.is_in_test_case(connection) or not django_state.is_ended_by_atomic(connection)
    ):
        return
    # Only the hooks keep it alive, so a rollback discards it.
    if not (pending := vars(connection).get(_PENDING, lambda: None)()):
        vars(connection)[_PENDING] = weakref.ref(pending := _Pending(connection.alias))
    pending.topics[select].update(topics)
    # A hook for each write, because rolling back to a savepoint drops the hooks since then.
    connection.on_commit(pending.send)


def _tell_this_process(transaction: Transaction, identities: Sequence[str]) -> None:
    connection = transaction.dialect.connection
    poller = poller_without_notifications(connection.alias)
    # Django has no commit hooks for a transaction that is managed by hand.
    if poller and (connection.in_atomic_block or connection.get_autocommit()):
        for identity in poller.topics.keys() & identities:
            connection.on_commit(partial(poller.listener.notify, identity))
