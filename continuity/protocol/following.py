"""stream(): follows a message's stream through its attempts, until the message has ended."""

import time
from base64 import b64decode
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping

from continuity.errors import Corruption, NotFound
from continuity.protocol import cursors, frames, validation
from continuity.protocol.backend import Backend
from continuity.protocol.cursors import Cursor
from continuity.protocol.streams import ReadStream
from continuity.protocol.wait_loop import WaitLoop
from continuity.types import DATA, DONE, END, PENDING_STATES, RESET, Chunk, Duration, Key
from continuity.waking.subscriptions import NEW_BYTES, Subscription

Batch = Iterable[Chunk]


class Following(WaitLoop[Batch]):
    """Yields a batch for each read. The caller has to exhaust a batch before it takes the next."""

    waits_for = None
    refusal_in_transaction = (
        "stream() cannot run inside a transaction, whose messages no worker can see yet."
    )
    reads_in_pool = True

    def __init__(
        self,
        backend: Backend,
        identity: Key,
        message_id: Key,
        after: str | None,
        timeout: Duration | None,
    ) -> None:
        self._identity = validation.key(identity, "identity")
        self._message_id = validation.key(message_id, "message_id")
        self.cursor = cursors.parse(self._identity, after)
        """Behind the last chunk that was yielded."""
        super().__init__(backend, validation.longest_wait(timeout))
        self._unsplit = bytearray()
        """What has been read behind the cursor."""

    def follow(self, message_id: str) -> None:
        """Goes on with another message of the identity, from its start."""
        self._message_id, self.cursor, self._unsplit = message_id, Cursor(), bytearray()

    def chunks(self) -> Iterator[Chunk]:
        for batch in self:
            yield from batch

    async def achunks(self) -> AsyncIterator[Chunk]:
        async for batch in self:
            for chunk in batch:
                yield chunk

    def read(self) -> tuple[list[Batch], Subscription | None]:
        if self.cursor.is_end:
            return [], None
        identity, message_id = key = self._identity, self._message_id
        backend = self.backend.giving_up_after(max(self.ends_at - time.monotonic(), 1))
        if (page := backend.run(ReadStream(*key, self.cursor.token, self._offset))) is None:
            detail = f"{identity!r} has no message {message_id!r}."
            raise NotFound(detail, identity=identity, message_id=message_id)
        batches: list[Batch] = []
        if (page.token, page.piece.offset) != (self.cursor.token, self._offset):
            if self.cursor.offset:
                batches.append([Chunk(RESET, None, Cursor().dump(identity))])
            self.cursor, self._unsplit = Cursor(page.token), bytearray()
        self._unsplit += page.piece.data
        self.has_more = page.has_more
        if page.has_more or page.state in PENDING_STATES:
            return [*batches, self._split()], self._subscription()
        return [*batches, self._split(), self._end(page.state)], None

    def read_from_poll(
        self, changes: Mapping[Subscription, str]
    ) -> tuple[list[Batch], Subscription] | None:
        [state] = changes.values()
        if not state.startswith(NEW_BYTES):
            return None
        self._unsplit += b64decode(state.removeprefix(NEW_BYTES))
        return [self._split()], self._subscription()

    def outlasts_outage(self) -> bool:
        return True

    @property
    def _offset(self) -> int:
        return self.cursor.offset + len(self._unsplit)

    def _subscription(self) -> Subscription:
        key = self._identity, self._message_id
        return Subscription.to_stream(*key, self.cursor.token, self._offset)

    def _split(self) -> Iterator[Chunk]:
        """Lazy, so that a reader who stops keeps one page in memory, and not its many chunks."""
        token, start, _ = self.cursor
        for data in frames.split(self._unsplit):
            self.cursor = Cursor(token, self.cursor.offset + frames.HEAD_SIZE + len(data))
            yield Chunk(DATA, data, self.cursor.dump(self._identity))
        del self._unsplit[: self.cursor.offset - start]

    def _end(self, state: str) -> Iterator[Chunk]:
        # Only an attempt that was cut off can have stored half of a chunk.
        if self._unsplit and state == DONE:
            raise Corruption(f"The stream of message {self._message_id!r} is missing its end.")
        self.cursor = self.cursor._replace(is_end=True)
        yield Chunk(END, None, self.cursor.dump(self._identity), state)
