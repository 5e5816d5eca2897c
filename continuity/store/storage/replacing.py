"""Storing a new version of a session in place of the current one."""

from dataclasses import dataclass, field

from continuity.conf import config
from continuity.db.transactions import Transaction
from continuity.errors import ChangeMismatch
from continuity.models import SessionSnapshot
from continuity.protocol import deltas
from continuity.store.storage import bases, codec, payloads, retention
from continuity.store.storage.history import Head, HistoryBounds
from continuity.types import HistoryEntry, Position, revision_of


@dataclass(frozen=True)
class NewVersion:
    at: Position
    revision: str
    content: bytes = field(repr=False)
    is_delta: bool = False
    """Whether `content` is a delta against the current version. It has not been checked yet."""
    sealed: list[bytes] | None = field(default=None, repr=False)
    """The encrypted parts, if it was known before the lock that the version is stored whole."""
    keep_history: bool = True
    request_id: str = ""


def prepare(at: Position, revision: str, data: bytes) -> NewVersion:
    sealed = None if bases.are_used_for(len(data)) else list(payloads.seal(at, codec.encode(data)))
    return NewVersion(at, revision, data, sealed=sealed)


def write(transaction: Transaction, new: NewVersion, token: int, head: Head | None) -> HistoryEntry:
    """`head` is the session's current version, as read under the fence's lock."""
    keep_history = new.keep_history and config().history_keep != 0
    needs_current = new.is_delta or keep_history
    current = bases.decode(transaction, head) if head and needs_current else bases.Decoded()
    data = _apply(new, current.data) if new.is_delta else new.content
    info = HistoryEntry(
        **vars(new.at),
        fencing_token=token,
        revision=new.revision,
        size=len(data),
        saved_at=head.read_at if head else transaction.now,
        entry=head.version.info.entry + 1 if head else 1,
    )
    bounds, only_part = HistoryBounds(1, 0), None
    if head and keep_history:
        bounds, only_part = _supersede(transaction, head, current, info, data)
    elif head:
        bounds = retention.forget(transaction, head)
    sealed = new.sealed or payloads.seal(info, [only_part] if only_part else codec.encode(data))
    values = {**vars(info), **vars(bounds), "payload": payloads.store(transaction, info, sealed)}
    if new.request_id:
        values["last_request"] = max(new.request_id, head.last_request if head else "")
    keys = {name: values.pop(name) for name in ("session_id", "identity")}
    rows = transaction.compiled(SessionSnapshot)
    if head:
        rows.filter(**keys, entry=head.version.info.entry).update_exactly(1, **values)
    else:
        rows.create(**keys, **values)
    return info


def _supersede(
    transaction: Transaction, head: Head, current: bases.Decoded, info: HistoryEntry, data: bytes
) -> tuple[HistoryBounds, bytes | None]:
    """Returns the history's new bounds, and the new version's only part if it is on a base."""
    reverse_delta = None
    if current.data is not None and bases.are_used_for(len(data)):
        reverse_delta = deltas.between(data, current.data)
    bounds = retention.supersede(transaction, head, current.data, data, reverse_delta)
    if reverse_delta and (part := bases.reuse(current, info, data, bounds.oldest_entry)):
        return bounds, part
    if current.base:
        payloads.discard_base(transaction, info.session_id, current.base)
    # A base only saves writes if each version is like the one before.
    return bounds, bases.start(transaction, info, data) if reverse_delta else None


def _apply(new: NewVersion, current: bytes | None) -> bytes:
    try:
        if current is not None:
            data = deltas.apply(new.content, current)
            if revision_of(data) == new.revision:
                return data
    except deltas.BadDelta:
        pass
    raise ChangeMismatch(
        f"The delta does not turn the stored snapshot of {new.at.session_id!r} into the given "
        "revision. Send the whole snapshot."
    )
