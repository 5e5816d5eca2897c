"""Companions: identities that an adapter keeps for other identities, their dependents.

ADK's shared state and MobKit's notes are companions. Dependents read them without a hold, which
does not count as use, so a companion looks idle while it is needed. The process that prunes may
lack the adapter, so this module goes by the stored formats in docs/adk.md and docs/mobkit.md.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from django.db.models import Q

from continuity.db.transactions import Transaction
from continuity.errors import Corruption
from continuity.protocol import mobkit_ids
from continuity.store.sessions import loading, records

ADK_SEPARATOR = ":"
ADK_SHARED_STATE = re.compile(rb'\{"format": ?"adk-shared-state"')
NOTE = re.compile(rf"(.*){mobkit_ids.NOTE}[0-9a-f]{{{mobkit_ids.DIGEST_LENGTH}}}")
MAX_UTF8_BYTES = 4


def dependents_of(identity: str) -> Q | None:
    """Selects the identity's dependents. None unless its name is like a companion's."""
    if note := NOTE.fullmatch(identity):
        if len(note[1].encode()) + MAX_UTF8_BYTES <= mobkit_ids.NOTE_START:
            return Q(identity=note[1])
        # The note's name may have only the start of its agent's name.
        return Q(identity__has_prefix=note[1]) & ~Q(identity__has_prefix=note[1] + mobkit_ids.NOTE)
    if identity.endswith(ADK_SEPARATOR):
        return Q(identity__has_prefix=identity) & ~Q(identity=identity)
    return None


def is_note(identity: str) -> bool:
    return bool(NOTE.fullmatch(identity))


def is_companion(transaction: Transaction, identity: str) -> bool:
    """Any agent's name may end like that of ADK's shared state, so its snapshot decides."""
    return is_note(identity) or _shared_state(transaction, identity) is not None


def shared_states_of(session: str) -> Iterator[str]:
    """The identities of the user's and the app's state, supposing that this is an ADK session."""
    start, *ids = session.rsplit(ADK_SEPARATOR, 2)
    if len(ids) == 2 and ids[1]:
        yield from (session.removesuffix(ids[1]), start + ADK_SEPARATOR)


def sessions_listed_in(transaction: Transaction, identity: str) -> frozenset[str]:
    """The sessions that may have the only copy of a committed update to this shared state."""
    with suppress(Corruption, ValueError):
        if data := _shared_state(transaction, identity):
            return frozenset(json.loads(data).get("turns", ()))
    return frozenset()


def _shared_state(transaction: Transaction, identity: str) -> bytes | None:
    record = records.current(transaction, identity)
    snapshot = record and loading.read(transaction, record.session_id, None, lambda owner: None)
    return snapshot.data if snapshot and ADK_SHARED_STATE.match(snapshot.data) else None
