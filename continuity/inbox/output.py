"""What one attempt has emitted, from emit() until it is stored."""

import threading
from collections.abc import Callable

from continuity.errors import InvalidRequest, TooLarge
from continuity.holding.lease import stale_token_error
from continuity.protocol import frames
from continuity.protocol.turns import Piece


class Output:
    def __init__(
        self,
        key: tuple[str, str, int],
        limit: int,
        lost: threading.Event,
        on_pending: Callable[["Output"], object],
    ) -> None:
        """`on_pending` is called when there is more to store since the last next_piece()."""
        self.key = key
        self.limit = limit
        self._lost = lost
        self._on_pending = on_pending
        self._lock = threading.Lock()
        self._unstored = bytearray()
        self._stored = 0
        self._counted = 0
        self._is_pending = False
        self._is_closed = False
        self._copies: list[list[bytes]] = []

    def copy_chunks(self) -> list[bytes]:
        """A list that gets each chunk from now on."""
        with self._lock:
            self._copies.append([])
            return self._copies[-1]

    def emit(self, chunk: bytes) -> None:
        with self._lock:
            self._check_open()
            # An empty chunk counts too, so that no number of them can fill the memory.
            if (counted := self._counted + max(len(chunk), 1)) > self.limit:
                detail = f"An attempt may emit {self.limit} bytes in all (MAX_STREAM_BYTES)."
                raise TooLarge(detail, limit=self.limit)
            self._counted = counted
            self._unstored += frames.frame(chunk)
            for copy in self._copies:
                copy.append(chunk)
            was_pending, self._is_pending = self._is_pending, True
        if not was_pending:
            self._on_pending(self)

    def next_piece(self, most: int) -> Piece | None:
        """Up to `most` of the unstored bytes. They stay in the buffer until mark_stored()."""
        with self._lock:
            self._is_pending = False
            if self._unstored and not self._is_closed:
                return Piece(self._stored, bytes(self._unstored[:most]))
            return None

    def mark_stored(self, piece: Piece) -> None:
        with self._lock:
            if not self._is_closed and piece.end > self._stored:
                del self._unstored[: piece.end - self._stored]
                self._stored = piece.end

    def mark_refused(self) -> None:
        """Sets `lost`, unless the append was refused only because the turn's own end came first."""
        with self._lock:
            if not self._is_closed:
                self._lost.set()
                self._is_closed = True

    def close(self) -> Piece | None:
        """Returns all that may not be stored yet, for the turn's end to store."""
        with self._lock:
            self._is_closed = True
            return Piece(self._stored, bytes(self._unstored)) if self._unstored else None

    def _check_open(self) -> None:
        identity, _, token = self.key
        if self._lost.is_set():
            detail = f"The turn on {identity!r} has lost its lease, so it can emit nothing more."
            raise stale_token_error(identity, token, detail)
        if self._is_closed:
            raise InvalidRequest(f"The turn on {identity!r} takes no more changes.")
