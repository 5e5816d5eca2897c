"""Reads the streams of any number of messages with two queries, and without a lock."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from continuity.conf import config
from continuity.db import statements
from continuity.db.transactions import Transaction
from continuity.errors import Corruption
from continuity.models.messages import EXPIRING_STATES
from continuity.protocol.access import Access, Level
from continuity.protocol.streams import MAX_PIECE_BYTES, ReadStream, StreamPage
from continuity.protocol.turns import Piece
from continuity.store.messages import parts
from continuity.store.messages.streams import lookups, slots
from continuity.store.storage import encryption
from continuity.store.waiting.selects import Row, Select
from continuity.types import WAITING

# At least a part's size, so that a whole part always ends within a page.
PAGE_BYTES = 2 * MAX_PIECE_BYTES
PAGE_PARTS = 5000
# A message that take_more() took has the stream of its leader.
OWNER = "COALESCE(l.id, m.id)"
# Tokens only grow, so a message's last slot is of its latest stream.
LAST_SLOT = f"""(
    SELECT p.slot FROM continuity_messagepart p
    WHERE p.message = {OWNER} AND p.slot > '{slots.FIRST}' AND p.slot < '{slots.LAST}'
    ORDER BY p.message DESC, p.slot DESC LIMIT 1
)"""


class Status(NamedTuple):
    """A message's state and the size of its stream, as of one moment."""

    owner: parts.Ids
    sender: str
    state: str
    token: int
    size: int

    def range_after(self, token: int, offset: int) -> "Range":
        """What a reader at that offset of that attempt's stream should get next."""
        if offset and token == self.token and offset <= self.size:
            return Range(self.owner, token, offset, self.size)
        # Between two attempts, the stream is of no use to a reader who starts.
        if self.state == WAITING or not self.size:
            return Range(self.owner, 0, 0, 0)
        return Range(self.owner, self.token, 0, self.size)


class Range(NamedTuple):
    owner: parts.Ids
    token: int
    start: int
    end: int


def select_statuses(transaction: Transaction, keys: Sequence[str]) -> Select:
    """Each key is an identity, a slash and a message_id. Give the rows to statuses()."""
    return Select(
        ["m.identity", "m.message_id", OWNER, "m.sender", "m.state", LAST_SLOT],
        [
            "COALESCE(l.fencing_token, m.fencing_token)",
            f"{transaction.dialect.now_ms_sql} - m.ended_at",
        ],
        *lookups.messages(transaction, keys),
    )


def statuses(found: Iterable[Row]) -> dict[str, Status]:
    """By key. Leaves out the messages and chunks that have expired, and wait for the sweep."""
    settings, by_key = config(), {}
    for identity, message_id, owner, sender, state, last_slot, token, ended_ms_ago in found:
        ended_ago = (ended_ms_ago or 0) / 1000
        if state in EXPIRING_STATES and ended_ago > settings.message_retention:
            continue
        last_token, size = slots.parse(last_slot) if last_slot else (0, 0)
        size = size if last_token == token and ended_ago <= settings.stream_retention else 0
        ids = parts.Ids(owner, identity, message_id)
        by_key[f"{identity}/{message_id}"] = Status(ids, sender, state, token, size)
    return by_key


def read_page(transaction: Transaction, asked: ReadStream, access: Access) -> StreamPage | None:
    key = f"{asked.identity}/{asked.message_id}"
    # Twice, because the sweep or an erasure may remove the parts between the two queries.
    for _ in range(2):
        status = statuses(select_statuses(transaction, [key]).fetch(transaction)).get(key)
        if status is None:
            return None
        access.require_for_message(Level.READ, asked.identity, status.sender)
        left = status.range_after(asked.token, asked.offset)
        page = left._replace(end=min(left.end, left.start + PAGE_BYTES))
        piece = Piece(left.start, join(transaction, page, fetch_parts(transaction, [page])))
        if piece.data or left.start == left.end:
            return StreamPage(left.token, piece, piece.end < left.end, status.state)
    raise Corruption(f"The stream of message {asked.message_id!r} is missing some of its bytes.")


Parts = dict[str, list[tuple[str, Any]]]
"""By message, each slot and its stored payload, in order."""


def fetch_parts(transaction: Transaction, ranges: Iterable[Range]) -> Parts:
    """The parts that end in any of the ranges, up to PAGE_PARTS."""
    bounds = {
        (each.owner.id, slots.slot(each.token, each.start), slots.slot(each.token, each.end))
        for each in ranges
        if each.start < each.end
    }
    found: Parts = defaultdict(list)
    if not bounds:
        return found
    dialect, (rest, params) = transaction.dialect, lookups.parts(transaction, bounds, PAGE_PARTS)
    # Plain SQL, because the ORM takes longer to build a condition for each range than to run it.
    for message, slot, payload, record in statements.fetch(
        transaction,
        f"SELECT message, slot, {dialect.as_bytes_sql.format('payload')}, "
        f"{encryption.COLUMN.sql(dialect.connection)} {rest}",
        params,
    ):
        if not found:
            encryption.note_read(transaction, record)
        found[message].append((slot, payload))
    return found


def join(transaction: Transaction, wanted: Range, found: Parts) -> bytes:
    """The bytes from the start of the range, as far as the parts have them without a gap."""
    pieces, offset = [], wanted.start
    for slot, payload in found[wanted.owner.id]:
        token, end = slots.parse(slot)
        if token == wanted.token and offset < end <= wanted.end:
            content = parts.content_of(transaction, wanted.owner, slot, payload)
            if len(content) < end - offset:
                break
            pieces.append(content[offset - end :])
            offset = end
    return b"".join(pieces)
