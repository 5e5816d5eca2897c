"""Writes and reads notes: snapshots with the original ids of a record whose ids were hashed."""

from functools import partial

from continuity.concurrency import awaiting
from continuity.contrib import held_snapshot
from continuity.contrib.held_snapshot import HeldSnapshot, ShortHolds
from continuity.holding.options import HoldOptions
from continuity.protocol import mobkit_ids
from continuity.protocol.backend import Backend
from continuity.protocol.calls import Calls
from continuity.protocol.mobkit_ids import Note
from continuity.types import Record

# In seconds. A runtime that dies while it writes a note blocks the next writer for one TTL.
TTL, WAIT = 5, 30


class Notes:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._short_holds = ShortHolds()

    async def write_for(self, given: Record, fencing_token: int) -> None:
        """Call this before writing the record, so that no record is ever without its note."""
        if (note := Note.needed_by(given)) is None:
            return
        backend = self._backend.pinned()
        is_needed = partial(_is_needed, Calls(backend), note, given, fencing_token)
        if await awaiting.run(backend.threads.calls, is_needed):
            options = HoldOptions.checked(note.identity, None, TTL, WAIT)
            async with self._short_holds.hold(backend, options) as held:
                await held.run(partial(HeldSnapshot.save, data=note.data))

    async def with_ids(self, stored: Record) -> Record:
        if (identity := mobkit_ids.note_identity(stored)) is None:
            return stored
        data = await held_snapshot.read(self._backend, identity, lambda data, _: data)
        return mobkit_ids.with_ids(stored, data)


def _is_needed(calls: Calls, note: Note, given: Record, fencing_token: int) -> bool:
    """False if the note is stored already, or if the record's write will be refused as stale."""
    identity = mobkit_ids.key_for(given.identity)
    bound = next(calls.list_records(prefix=identity), None)
    if bound and bound.identity == identity and bound.fence > fencing_token:
        return False
    stored = calls.load_current(note.identity)
    return stored is None or stored.data != note.data
