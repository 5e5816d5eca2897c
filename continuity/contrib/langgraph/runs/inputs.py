"""A digest of a run's input, which shows whether a retry gives the run the same input."""

import hashlib
import json
from collections.abc import Mapping, Set
from dataclasses import fields, is_dataclass

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel


def digest_of(given: object) -> str:
    """Ignores the order of keys, and the ids of messages, which are often generated."""
    return hashlib.sha256(_canonical(given).encode()).hexdigest()


def _canonical(value: object) -> str:
    parts: list[str]
    match value:
        case None | str() | int() | float():
            return json.dumps(value)
        case BaseMessage() if not isinstance(value, RemoveMessage):
            parts = [_canonical({**dict(value), "id": None})]
        case BaseModel():
            parts = [_canonical(dict(value))]
        case Mapping():
            parts = sorted(f"{_canonical(key)}:{_canonical(each)}" for key, each in value.items())
        case Set():
            parts = sorted(map(_canonical, value))
        case list() | tuple():
            return f"[{','.join(map(_canonical, value))}]"
        case _ if is_dataclass(value):
            parts = [_canonical(getattr(value, each.name)) for each in fields(value)]
        case _:
            parts = [_opaque(value)]
    return f"{type(value).__name__}({','.join(parts)})"


def _opaque(value: object) -> str:
    """Uses LangGraph's serialiser. The saver's may encrypt, and so give other bytes each time."""
    try:
        return JsonPlusSerializer().dumps_typed(value)[1].hex()
    except TypeError:
        # For example a connection, in a channel that is never stored.
        return repr(value) if type(value).__repr__ is not object.__repr__ else ""
