"""Which rules the operations on streams run."""

from contextlib import suppress

from continuity.conf import config
from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption, EncryptionKeyMissing, StaleFencingToken
from continuity.protocol import streams, validation
from continuity.protocol.access import Level
from continuity.store.context import Context
from continuity.store.dispatch import perform
from continuity.store.leases import refusals
from continuity.store.messages import attempts, turns
from continuity.store.messages.streams import appending, reading
from continuity.store.messages.streams import stream_reader as stream_reader
from continuity.store.storage import codec
from continuity.types import DONE, RUNNING


@perform.register
def _append(asked: streams.AppendToStreams, context: Context) -> list[str]:
    if len({(each.identity, each.fencing_token) for each in asked.appends}) < len(asked.appends):
        raise validation.invalid("appends", "must not name a turn twice")
    for each in asked.appends:
        validation.size_of("A piece of a stream", len(each.piece.data), streams.MAX_PIECE_BYTES)
        validation.size_of("A stored stream", each.piece.end, config().largest_stream)
    permitted = [each for each in asked.appends if context.access.has(Level.WRITE, each.identity)]
    answers = appending.append_all(context.database, permitted) if permitted else {}
    for each, answer in answers.items():
        if answer == streams.REFUSED:
            _note_refusal(context.database, each)
    return [answers.get(each, streams.REFUSED) for each in asked.appends]


@perform.register
def _read(asked: streams.ReadStream, context: Context) -> streams.StreamPage | None:
    return context.database.read(lambda txn: reading.read_page(txn, asked, context.access))


def _note_refusal(database: Database, refused: streams.Append) -> None:
    """Records the refusal, unless the turn merely ended while its append was on the way."""

    def find_superseded(transaction: Transaction) -> turns.FoundTurn | None:
        found = turns.peek(transaction, refused)
        if found.row is None or found.state == RUNNING:
            return found
        # A record that cannot be read must not fail the appends of the worker's other turns.
        with suppress(Corruption, EncryptionKeyMissing, codec.Damage):
            if found.state != DONE and attempts.may_be_lost(transaction, found.row, found.token):
                return found
        return None

    if found := database.poll(find_superseded):
        with suppress(StaleFencingToken), refusals.noted(database):
            found.claimed()
