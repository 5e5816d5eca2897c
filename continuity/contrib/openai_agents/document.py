"""The snapshot of a session: one JSON document with all of its items."""

from agents import TResponseInputItem

from continuity.contrib.json_document import Format

Items = list[TResponseInputItem]

FORMAT = Format("openai-agents-session", 1, "a session of the Agents SDK", {"items": list})


def encode(items: Items) -> bytes:
    return FORMAT.encode({"items": items}, "items")


def decode(data: bytes | None, identity: str) -> Items:
    return [] if data is None else list(FORMAT.decode(data, identity)["items"])
