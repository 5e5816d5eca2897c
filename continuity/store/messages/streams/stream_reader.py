"""Reads what is new in streams, for stream().

Unlike other states, this one can carry the new bytes, so that a reader needs no call of its own.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from continuity.db.transactions import Transaction
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.protocol import validation
from continuity.store.context import Context
from continuity.store.messages.end_reader import MessageEndReader
from continuity.store.messages.streams import reading
from continuity.store.waiting.readers import READERS, Reader, Reading, split
from continuity.store.waiting.selects import Row, Select, chunked
from continuity.types import PENDING_STATES
from continuity.waking.subscriptions import NEW_BYTES, STREAM

# The reader has to make its own call.
CHANGED = Reading("changed")
# More than this would make one reader's backlog delay the poll for all.
MOST_NEW_BYTES = 8 * 1024


class StreamReader(Reader):
    kind = STREAM

    def validate(self, key: str) -> None:
        if not re.fullmatch("[^/]*/[^/]*/[0-9]{1,16}/[0-9]{1,16}", key):
            raise validation.invalid("key", "must have a message, a token and an offset")
        READERS[MessageEndReader.kind].validate(_parse(key)[0])

    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        return [reading.select_statuses(transaction, _messages(keys))]

    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> dict[str, Reading]:
        statuses, states, small = reading.statuses(results[0]), dict.fromkeys(keys, CHANGED), {}
        for key in keys:
            message, token, offset = _parse(key)
            # A poll is only a hint, so the reader's own call confirms an end.
            if (status := statuses.get(message)) and status.state in PENDING_STATES:
                left = status.range_after(token, offset)
                if left.start == left.end == offset:
                    states[key] = Reading()
                # Bytes go only to a reader that has begun this stream, and so may read it.
                elif left.start and left.end - left.start <= MOST_NEW_BYTES:
                    small[key] = left
        found = reading.fetch_parts(transaction, small.values())
        for key, left in small.items():
            with suppress(Corruption, EncryptionKeyMissing):
                if new := reading.join(transaction, left, found):
                    is_all = left.start + len(new) == left.end
                    next_key = f"{key.rpartition('/')[0]}/{left.end}" if is_all else None
                    states[key] = Reading(NEW_BYTES + b64encode(new).decode(), next_key=next_key)
        return states

    def permitted(self, context: Context, keys: Sequence[str]) -> dict[str, list[str]]:
        """A caller who may only send gets bytes only of an attempt that has its own message now.

        Another user's message could take the id during a long poll.
        """
        access = context.access
        readable = READERS[MessageEndReader.kind].permitted(context, _messages(keys))
        permitted = {key: [key] for key in keys if _parse(key)[0] in readable}
        only_as_sender = [key for key in permitted if not access.has(self.level, split(key)[0])]
        for some in chunked(only_as_sender):
            statuses = context.database.poll(partial(_statuses, _messages(some)))
            for key in some:
                message, token, offset = _parse(key)
                status = statuses.get(message)
                if not (
                    status
                    and status.token == token
                    and access.covers_message(self.level, status.owner.identity, status.sender)
                ):
                    # No stream has the token 0, so this key's state never carries bytes.
                    permitted[key] = [f"{message}/0/{offset}"]
        return permitted


def _statuses(messages: Sequence[str], transaction: Transaction) -> dict[str, reading.Status]:
    return reading.statuses(reading.select_statuses(transaction, messages).fetch(transaction))


def _parse(key: str) -> tuple[str, int, int]:
    message, token, offset = key.rsplit("/", 2)
    return message, int(token), int(offset)


def _messages(keys: Sequence[str]) -> list[str]:
    return sorted({_parse(key)[0] for key in keys})
