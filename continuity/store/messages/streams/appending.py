"""Stores what running turns have emitted.

A worker does this many times a second, for all of its turns. In a transaction, a worker that froze
would often keep all their fences locked. So one statement locks, checks and inserts.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from continuity.db import statements
from continuity.db.instants import to_epoch_ms
from continuity.db.transactions import Database, Transaction
from continuity.models import InboxMessage, MessagePart, Stream
from continuity.models.liveness import stands
from continuity.protocol.streams import MAX_PIECE_BYTES, REFUSED, STORED, Append
from continuity.protocol.turns import LOCKED, Piece
from continuity.store.leases import fences
from continuity.store.messages import parts
from continuity.store.messages.rows import BEGUN
from continuity.store.messages.streams import lookups, slots
from continuity.store.storage import encryption
from continuity.store.waiting import notifications
from continuity.types import RUNNING

COLUMNS = "identity", "message", "slot", "payload"
INSERT = f"INSERT INTO continuity_messagepart ({', '.join(COLUMNS)})"
# A commit does not raise the fence, but it ends the lease.
IS_ADMITTED = "f.expires_at IS NOT NULL AND COALESCE({encryption}, '') = %s"
FROM_ARRAYS = f"""{INSERT} SELECT new.identity, new.message, new.slot, new.payload
    FROM unnest(%s::text[], %s::text[], %s::text[], %s::bytea[], %s::bigint[])
        AS new (identity, message, slot, payload, token)
    JOIN LATERAL (
        SELECT 1 FROM continuity_fence f
        WHERE f.identity = new.identity AND f.fence = new.token AND {IS_ADMITTED}
        FOR UPDATE SKIP LOCKED
    ) admitted ON true"""
FROM_CASES = f"""{INSERT} SELECT f.identity, {{case}}, {{case}}, {{case}} FROM continuity_fence f
    WHERE f.fence = {{case}} AND f.identity IN {{identities}} AND {IS_ADMITTED}
    FOR UPDATE SKIP LOCKED"""
FENCE = "(SELECT f.fence FROM continuity_fence f WHERE f.identity = m.identity)"
IS_REGISTERED = """(
    SELECT 1 FROM continuity_stream s
    WHERE s.message = m.id AND s.fencing_token = m.fencing_token LIMIT 1
)"""
# Keeps a statement below MySQL's max_allowed_packet.
PARTS_AT_ONCE = 8


class _NewPart(NamedTuple):
    identity: str
    message: str
    slot: str
    payload: bytes
    token: int


def append_all(database: Database, appends: Sequence[Append]) -> dict[Append, str]:
    """An answer for each. The caller has checked their access and their sizes."""
    call = _Call(appends)
    database.write_with_fast_path(call.in_one_statement, call.under_locks)
    return call.answers


def add_last_piece(transaction: Transaction, row: InboxMessage, piece: Piece) -> None:
    """In the transaction that ends the turn."""
    encryption.admit_write(transaction)
    token, starts = row.fencing_token, range(0, len(piece.data), MAX_PIECE_BYTES)
    if not piece.offset:
        _register(transaction, [(row.id, token)])
    for first in range(0, len(starts), PARTS_AT_ONCE):
        pieces = (
            Piece(piece.offset + start, piece.data[start : start + MAX_PIECE_BYTES])
            for start in starts[first : first + PARTS_AT_ONCE]
        )
        _insert(transaction, (_as_part(transaction, row, token, each) for each in pieces))


class _Call:
    def __init__(self, appends: Sequence[Append]) -> None:
        self.answers: dict[Append, str] = {}
        self._appends = appends
        self._encryption_record = ""
        self._registered: set[str] = set()
        """The messages whose first piece has been tried before, such as while it was LOCKED."""

    def in_one_statement(self, transaction: Transaction) -> bool:
        dialect = transaction.dialect
        can_skip = dialect.connection.features.has_select_for_update_skip_locked
        if dialect.has_several_primaries or not can_skip:
            return False
        running = self._find_running(transaction)
        if running and not encryption.admits_write_unchanged(transaction):
            return False
        new = self._prepare(transaction, running)
        if new and self._insert_behind_fences(transaction, list(new.values())) < len(new):
            query = transaction.compiled(MessagePart).filter(
                message__in=[each.message for each in new.values()],
                slot__in=[each.slot for each in new.values()],
            )
            stored = set(map(tuple, query.values_list("message", "slot")))
            new = {key: each for key, each in new.items() if (each.message, each.slot) in stored}
        self._note_stored(transaction, new)
        return True

    def under_locks(self, transaction: Transaction) -> None:
        running = self._find_running(transaction)
        identities = {each.identity for each in running}
        locked = fences.try_lock(transaction, identities, identities)
        admitted = {
            each: owner
            for each, owner in running.items()
            if (fence := locked.get(each.identity))
            and fence.fence == each.fencing_token
            and stands(fence.expires_at)
        }
        transaction.locked_fences.mark_unused(locked.keys() - {each.identity for each in admitted})
        if admitted:
            encryption.admit_write(transaction)
            _insert(transaction, self._prepare(transaction, admitted).values())
            self._note_stored(transaction, admitted)

    def _find_running(self, transaction: Transaction) -> dict[Append, parts.Owner]:
        """Takes no lock. A turn that is over never runs again, so its append is refused at once."""
        keys = {f"{each.identity}/{each.message_id}" for each in self._appends}
        rest, params = lookups.messages(transaction, list(keys))
        has_first = any(not each.piece.offset for each in self._appends)
        found = statements.fetch(
            transaction,
            "SELECT m.id, m.identity, m.message_id, m.fencing_token, m.state, m.lane, "
            f"{FENCE}, {IS_REGISTERED if has_first else 'NULL'}, "
            f"{encryption.COLUMN.sql(transaction.dialect.connection)} {rest}",
            params,
        )
        owners = {
            (identity, message_id, token): parts.Ids(id_, identity, message_id)
            for id_, identity, message_id, token, state, lane, fence, *_ in found
            if (state, lane, fence) == (RUNNING, BEGUN, token)
        }
        self._registered = {id_ for id_, *_, is_registered, _ in found if is_registered}
        if found:
            encryption.note_read(transaction, found[0][-1])
            self._encryption_record = found[0][-1] or ""
        running: dict[Append, parts.Owner] = {}
        for each in self._appends:
            owner = owners.get((each.identity, each.message_id, each.fencing_token))
            self.answers[each] = LOCKED if owner else REFUSED
            if owner:
                running[each] = owner
        return running

    def _prepare(
        self, transaction: Transaction, running: dict[Append, parts.Owner]
    ) -> dict[Append, _NewPart]:
        new = {
            each: _as_part(transaction, owner, each.fencing_token, each.piece)
            for each, owner in running.items()
        }
        firsts = (part for each, part in new.items() if not each.piece.offset)
        unknown = (each for each in firsts if each.message not in self._registered)
        _register(transaction, [(each.message, each.token) for each in unknown])
        return new

    def _insert_behind_fences(self, transaction: Transaction, new: Sequence[_NewPart]) -> int:
        """Returns how many it has inserted. Plain SQL, because the ORM has no INSERT SELECT."""
        dialect, params = transaction.dialect, list[object]()
        record = encryption.COLUMN.sql(dialect.connection)
        if dialect.has_arrays:
            sql = FROM_ARRAYS.format(encryption=record)
            params += map(list, zip(*new, strict=True))
        else:
            identities, *columns = zip(*new, strict=True)
            case = f"CASE f.identity {'WHEN %s THEN %s ' * len(new)}END"
            among = statements.placeholders(new)
            sql = FROM_CASES.format(case=case, identities=among, encryption=record)
            for column in columns:
                params += (each for pair in zip(identities, column, strict=True) for each in pair)
            params += identities
        sql = f"{sql} {dialect.keep_existing_sql.format('slot')}"
        return statements.change(transaction, sql, [*params, self._encryption_record])

    def _note_stored(self, transaction: Transaction, stored: Iterable[Append]) -> None:
        self.answers |= dict.fromkeys(stored, STORED)
        notifications.tell_watchers(transaction, *(each.identity for each in stored))


def _as_part(transaction: Transaction, owner: parts.Owner, token: int, piece: Piece) -> _NewPart:
    slot = slots.slot(token, piece.end)
    payload = parts.sealed(transaction, owner, slot, parts.encode(piece.data))
    return _NewPart(owner.identity, owner.id, slot, payload, token)


def _insert(transaction: Transaction, new: Iterable[_NewPart]) -> None:
    """A slot that exists is from a copy of the request, and has the same bytes."""
    values = [each[: len(COLUMNS)] for each in new]
    statements.insert_missing(transaction, MessagePart, COLUMNS, values)


def _register(transaction: Transaction, streams: Sequence[tuple[str, int]]) -> None:
    """Before a stream's first part, so that the sweep knows of every part."""
    values = [(*each, to_epoch_ms(transaction.now)) for each in streams]
    statements.insert_missing(transaction, Stream, ["message", "fencing_token", "since"], values)
