"""Reading on from a cursor near the end of two streams, one ten times as long as the other."""

from itertools import accumulate, islice

from django.db import DEFAULT_DB_ALIAS

from benchmarks.harness.timing import Call, Timing, expect, interleaved
from benchmarks.speed import growth
from benchmarks.speed.contender import Addresses
from benchmarks.speed.streams import turns
from benchmarks.speed.streams.turns import MESSAGE
from benchmarks.speed.waiters import Listening, LongPolling
from continuity.client import ContinuityClient
from continuity.db.transactions import Database, Transaction
from continuity.inbox import Inbox, Turn
from continuity.models import InboxMessage, MessagePart
from continuity.protocol import frames
from continuity.store import ContinuityStore
from continuity.store.messages import parts
from continuity.store.messages.streams import slots

CHUNKS_LEFT = 10
ROWS_AT_ONCE = 2000


def compare(addresses: Addresses, short: int, rounds: int) -> dict[str, dict[str, Timing]]:
    """In process, each stream has a store of its own. The server has only one."""
    lengths = {"short_stream": short, "long_stream": growth.FACTOR * short}
    client = Inbox(ContinuityClient(addresses.api, addresses.api_token))
    own = {f"{n:,}": _resume(Inbox(ContinuityStore(db)), db, n) for db, n in lengths.items()}
    served = {f"{n:,}": _resume(client, DEFAULT_DB_ALIAS, n) for n in lengths.values()}
    return {
        Listening.name: interleaved(rounds, lambda: own),
        LongPolling.name: interleaved(rounds, lambda: served),
    }


def _resume(reader: Inbox, alias: str, length: int) -> Call:
    agent, chunks = _finished_turn(alias, length)
    [seen] = islice(reader.stream(agent, MESSAGE), length - CHUNKS_LEFT - 1, length - CHUNKS_LEFT)
    Database(alias).write(lambda transaction: _store_one_by_one(transaction, agent, chunks))
    growth.settle(alias)

    def resume() -> None:
        rest = [each.data for each in reader.stream(agent, MESSAGE, after=seen.cursor)]
        expect(rest == [*chunks[-CHUNKS_LEFT:], None], "The reader did not get the rest.")

    return resume


def _finished_turn(alias: str, length: int) -> tuple[str, list[bytes]]:
    inbox, agent = Inbox(ContinuityStore(alias)), turns.new_prefix()
    chunks = list(map(turns.chunk, range(length)))

    @inbox.handler(agent)
    def answer(turn: Turn) -> None:
        for each in chunks:
            turn.emit(each)

    inbox.send(agent, b"hello", message_id=MESSAGE)
    inbox.drain()
    return agent, chunks


def _store_one_by_one(transaction: Transaction, agent: str, chunks: list[bytes]) -> None:
    """Gives each chunk a part of its own, as a slow model would in the course of an hour."""
    row, framed = transaction.rows(InboxMessage).get(identity=agent), [*map(frames.frame, chunks)]
    transaction.delete(MessagePart, message=row.id, slot__has_prefix=slots.FIRST)
    new = [
        (row, slots.slot(row.fencing_token, end), parts.encode(frame))
        for frame, end in zip(framed, accumulate(map(len, framed)), strict=True)
    ]
    for start in range(0, len(new), ROWS_AT_ONCE):
        parts.add_many(transaction, new[start : start + ROWS_AT_ONCE])
