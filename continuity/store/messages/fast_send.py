"""A send as one statement, on PostgreSQL. In every irregular case it runs sending.send()."""

import time
from dataclasses import replace
from datetime import timedelta
from functools import cache
from uuid import uuid4

from continuity.conf import config
from continuity.db import single_statement
from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.errors import Unavailable
from continuity.models import AuditEvent, Marker
from continuity.protocol import request_ids
from continuity.protocol.access import Access
from continuity.protocol.messages import Send
from continuity.store.messages import late_sends, mailboxes, parts, sending
from continuity.store.messages.rows import IMMEDIATE, TIMER
from continuity.store.monitoring.events import Kind
from continuity.store.storage import cipher, encryption
from continuity.store.waiting import notifications
from continuity.types import WAITING, Message

# The conditions read the statement's snapshot, which is older than the mailbox's lock. So the
# mailbox must still have the number that the snapshot shows, or be missing in both.
# Behind a message that has not begun, no worker needs waking: that message's commit finds this one.
SEND = f"""
WITH seen AS (
    SELECT {{now}} AS now,
        (SELECT last_number FROM continuity_mailbox WHERE identity = %(identity)s) AS number
), mailbox AS (
    INSERT INTO continuity_mailbox AS m (identity, last_number, last_due_at, last_request)
    SELECT %(identity)s, 1, {{last_due_at}}, %(request_id)s FROM seen
    WHERE now < %(deadline)s AND {{conditions}} AND (number IS NULL OR (
        (number < %(limit)s OR mod(number, %(interval)s) > 0) AND EXISTS (
            SELECT FROM continuity_mailbox WHERE identity = %(identity)s FOR UPDATE SKIP LOCKED
        )
    ))
    ON CONFLICT (identity) DO UPDATE SET last_number = m.last_number + 1,
        last_due_at = GREATEST(m.last_due_at, excluded.last_due_at),
        last_request = GREATEST(m.last_request, excluded.last_request)
    WHERE m.last_number = (SELECT number FROM seen)
    RETURNING identity, last_number, {{now}} AS now, {{due_at}} AS due_at
), message AS (
    INSERT INTO continuity_inboxmessage (
        id, identity, message_id, number, state, lane, sent_at, due_at, sender,
        attempts, crashes, fencing_token, leader, has_followers, has_result
    ) SELECT %(id)s, identity, %(message_id)s, last_number, '{WAITING}', {{lane}}, now, due_at,
        %(sender)s, 0, 0, 0, '', false, false
    FROM mailbox
), parts AS (
    INSERT INTO continuity_messagepart (identity, message, slot, payload)
    SELECT identity, %(id)s, slot, payload FROM mailbox, (VALUES {{parts}}) AS p (slot, payload)
)
INSERT INTO continuity_marker (identity, ready_at) SELECT identity, {{ready_at}} FROM mailbox
RETURNING {{now}}, (SELECT due_at FROM mailbox), EXISTS (
    SELECT FROM continuity_watcher
    WHERE identity = '{notifications.WORK_TOPIC}' AND expires_at > {{now}}
) AND NOT EXISTS (
    SELECT FROM continuity_inboxmessage WHERE identity = %(identity)s AND lane = {IMMEDIATE}
)
"""
IS_NEW = """NOT EXISTS (
    SELECT FROM continuity_inboxmessage
    WHERE identity = %(identity)s AND message_id = %(message_id)s
)"""
IS_NOT_LATE = """NOT EXISTS (
    SELECT FROM continuity_removedsend
    WHERE identity = %(identity)s AND request_id >= %(request_id)s
)"""
# With either of these, encryption.admit_write() would neither raise nor change the record.
IS_NOT_ENCRYPTED = "NOT EXISTS (SELECT FROM continuity_encryption)"
HAS_OUR_KEY = f"""EXISTS (
    SELECT FROM continuity_encryption
    WHERE plain_rows <> '{encryption.UNCERTAIN}' AND %(key_id)s = ANY(string_to_array(key_ids, ' '))
)"""


def send(database: Database, asked: Send, access: Access, request_id: str = "") -> Message:
    if not database.tries_lock_first or database.joined or asked.name or asked.at:
        return database.write(lambda txn: sending.send(txn, asked, access, request_id=request_id))
    call = _Call(asked, access, request_id)
    database.write_with_fast_path(call.in_one_statement, call.in_full)
    return call.message


class _Call:
    message: Message

    def __init__(self, asked: Send, access: Access, request_id: str) -> None:
        self._asked, self._access, self._request_id = asked, access, request_id
        self._unanswered_since: float | None = None

    def in_one_statement(self, transaction: Transaction) -> bool:
        if self._unanswered_since is not None:
            return False
        asked = self._asked
        sql, params = self._statement(transaction.dialect.now_ms_sql)
        self._unanswered_since = time.monotonic()
        row = single_statement.try_to_write(transaction, sql, params)
        self._unanswered_since = None
        if row:
            now, due_at, must_wake = row
            key = asked.identity, asked.message_id
            times = from_epoch_ms(now), from_epoch_ms(due_at)
            self.message = Message(*key, asked.data, WAITING, *times, 0, None, None)
            notifications.note_whether_work_is_watched(transaction, must_wake)
            notifications.work_arrived(transaction, None if asked.delay_ms else asked.identity)
        return bool(row)

    def in_full(self, transaction: Transaction) -> None:
        asked = self._asked
        if self._unanswered_since is not None:
            asked = replace(asked, has_new_id=False)
        self.message = sending.send(transaction, asked, self._access, request_id=self._request_id)
        if self._unanswered_since is not None:
            _refuse_if_removed(transaction, asked.identity, self._unanswered_since)

    def _statement(self, now_sql: str) -> tuple[str, dict[str, object]]:
        asked, row_id, limit = self._asked, uuid4().hex, config().max_waiting_messages
        params: dict[str, object] = {
            "id": row_id,
            "identity": asked.identity,
            "message_id": asked.message_id,
            "delay": asked.delay_ms,
            "sender": self._access.user,
            "request_id": self._request_id,
            "deadline": self._deadline(),
            "limit": limit,
            "interval": mailboxes.count_interval(limit),
        }
        for slot, content in (contents := sending.contents_of(asked)).items():
            place = parts.place(asked.identity, row_id, slot)
            params[slot] = cipher.seal(parts.encode(content), place)
        conditions = [IS_NOT_ENCRYPTED]
        if key_ids := cipher.configured_ids():
            conditions, params["key_id"] = [HAS_OUR_KEY], key_ids[0]
        if not asked.has_new_id:
            conditions.append(IS_NEW)
        if self._request_id:
            conditions.append(IS_NOT_LATE)
        return _sql(now_sql, bool(asked.delay_ms), tuple(contents), tuple(conditions)), params

    def _deadline(self) -> int:
        """A statement that the network has held up must not store its message much later."""
        deadline = request_ids.now_ms() + round(config().stall_timeout * 1000)
        if self._request_id:
            return min(deadline, request_ids.ms_of(self._request_id) + late_sends.MEMORY_MS)
        return deadline


@cache
def _sql(now: str, is_timer: bool, slots: tuple[str, ...], conditions: tuple[str, ...]) -> str:
    sql = SEND.format(
        now=now,
        conditions=" AND ".join(conditions),
        parts=", ".join(f"('{slot}', %({slot})s)" for slot in slots),
        lane=TIMER if is_timer else IMMEDIATE,
        last_due_at=0 if is_timer else "now",
        due_at=f"{now} + %(delay)s" if is_timer else "last_due_at",
        ready_at="due_at" if is_timer else Marker.READY,
    )
    return " ".join(sql.split())


def _refuse_if_removed(transaction: Transaction, identity: str, sent_at: float) -> None:
    """The unanswered statement's message may have run and been removed since, leaving no trace."""
    seconds = time.monotonic() - sent_at
    since = transaction.now - timedelta(seconds=seconds)
    erasures = transaction.rows(AuditEvent).filter(identity=identity, kind=Kind.RECORD_DELETED)
    if seconds >= config().message_retention or erasures.filter(at__gte=since).exists():
        raise Unavailable("The connection was lost during the send.", outcome_unknown=True)
