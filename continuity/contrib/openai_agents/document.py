"""The snapshot of a session: one JSON document with all of its items."""

import json

from agents import TResponseInputItem

from continuity.errors import Corruption
from continuity.protocol import validation

Items = list[TResponseInputItem]

FORMAT = "openai-agents-session"
VERSION = 1


def encode(items: Items) -> bytes:
    document = {"format": FORMAT, "version": VERSION, "items": items}
    try:
        return json.dumps(document, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise validation.invalid("items", f"must be JSON values: {error}") from None


def decode(data: bytes | None, identity: str) -> Items:
    """Unreadable bytes raise: if they counted as empty, the next add would overwrite them."""
    if data is None:
        return []
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        document = None
    match document:
        case {"format": kind, "version": version} if kind == FORMAT and version != VERSION:
            raise Corruption(
                f"The session in {identity!r} has format version {version!r:.20}, and this "
                f"release of django-continuity reads version {VERSION}."
            )
        case {"format": kind, "version": _, "items": list(items)} if kind == FORMAT:
            return items
    raise Corruption(f"The snapshot of {identity!r} is not a session of the Agents SDK.")
