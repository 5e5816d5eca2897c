"""The shapes in which frameworks store chat messages.

Each field that becomes a part is removed from a copy of the message. The remaining fields are shown
too, so a field that no shape knows is never lost.
"""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Literal

from continuity.admin.exact_json import DistinctKey

Fields = dict[str, Any]
Kind = Literal["text", "system", "thinking", "call", "result", "error", "question", "unknown"]

ROLES = {
    **dict.fromkeys(("user", "human", "request"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "response", "block_assistant"), "assistant"),
    **dict.fromkeys(("system", "developer", "system_notice"), "system"),
    **dict.fromkeys(("tool", "function", "tool_results"), "tool"),
    "AIMessageChunk": "assistant",
    "remove": "remove",  # LangGraph's RemoveMessage, which a DeltaChannel's updates keep.
}
BODIES = ("content", "parts", "blocks", "results", "text", "body", "refusal")
CALLS = ("tool_calls", "invalid_tool_calls", "function_call")
# The Responses API's items, which have a type in place of a role.
ITEM_ENDINGS = ("_call", "_call_output", "reasoning", "compaction")

# By what a part's "type", "part_kind" or "block_type" says, or by the key that it is under.
NAMES: dict[Kind, tuple[str, ...]] = {
    "text": ("text", "input_text", "output_text", "refusal", "user-prompt"),
    "system": ("system-prompt",),
    "thinking": ("thinking", "reasoning", "summary_text", "reasoning_text"),
    "call": (
        *("function_call", "functionCall", "custom_tool_call", "mcp_call"),
        *("tool_call", "tool-call", "builtin-tool-call", "invalid_tool_call"),
        *("tool_use", "toolUse", "server_tool_use", "mcp_tool_use"),
    ),
    "result": (
        *("function_call_output", "custom_tool_call_output", "function_response"),
        *("functionResponse", "tool-return", "builtin-tool-return"),
        *("tool_result", "toolResult", "mcp_tool_result"),
    ),
    "error": ("retry-prompt",),
}
KINDS = {name: kind for kind, names in NAMES.items() for name in names}
TEXTS = ("text", "content", "thinking", "reasoning", "refusal", "summary")
ARGUMENTS = ("arguments", "args", "input")
OUTPUTS = ("content", "output", "response")
CALL_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "id")
TOOL_NAMES = ("name", "tool_name")
FAILURES = (("is_error", True), ("status", "error"), ("outcome", "failed"))
EMPTY: tuple[object, ...] = (None, "", [], {})
LONGEST_NAME = 200
MOST_COMPARED = 100


@dataclass(frozen=True)
class ChatPart:
    kind: Kind
    value: object
    name: str = ""
    call_id: str = ""


@dataclass(frozen=True)
class ChatMessage:
    role: str
    """One of the values of ROLES, or else the role as it is stored."""
    name: str
    parts: list[ChatPart]
    rest: Fields


def is_message(value: object) -> bool:
    fields = _unwrapped(value)
    return bool(_take_role(fields) or _item_type(fields))


def message_in(value: object) -> ChatMessage | None:
    """None unless the value is a chat message."""
    fields = _unwrapped(deepcopy(value))
    name = ""
    if role := _take_role(fields):
        if role == "tool" and "content" in fields:
            parts = [_result(fields, "result")]
        else:
            name = _take_text(fields, "name", "author")
            parts = _take_parts(fields, BODIES)
            parts += _take_calls(fields, parts)
    elif kind := _item_type(fields):
        role, parts = "tool" if kind.endswith("_output") else "assistant", _block(fields)
    else:
        return None
    if parts and all(part.kind in ("result", "error") for part in parts):
        role = "tool"
    # ADK stores a model's error in an event that may have no content.
    if fields.get("error_code") or fields.get("error_message"):
        parts.append(
            ChatPart("error", _take(fields, "error_message"), _take_text(fields, "error_code"))
        )
    return ChatMessage(role, "" if name == role else name, parts, _pruned(fields) or {})


def _unwrapped(value: Any) -> Fields:
    """A new dict of the message's own fields, and the fields of any object that wraps it."""
    match value:
        case [str(role), content] if role in ROLES:  # LangChain's pairs
            return {"role": role, "content": content}
        case {"lc": _, "kwargs": dict(inner), **outer}:  # LangChain's dumpd()
            return _joined(inner, outer)
        case {"$type": str(), "value": dict(inner), **outer}:  # An object in a checkpoint
            return _joined(inner, outer)
        case {"type": str(role), "data": {"content": _}, **outer} if role in ROLES:
            return _joined({"type": role, **value["data"]}, outer)  # LangChain's messages_to_dict()
        case {"message": {"role": _}, **outer} if "role" not in outer:  # A line of a log
            return _joined(value["message"], outer)
        case {"content": {"parts": list()}, **outer} if "author" in outer:  # ADK's events
            return _joined({"role": "model", **value["content"]}, outer)
    return dict(value) if isinstance(value, dict) else {}


def _joined(inner: Fields, outer: dict[Any, Any]) -> Fields:
    return inner | {
        DistinctKey(f"outer {key}") if key in inner else key: outer[key] for key in outer
    }


def _item_type(fields: Fields) -> str | None:
    kind = fields.get("type")
    return kind if isinstance(kind, str) and kind.endswith(ITEM_ENDINGS) else None


def _take_role(fields: Fields) -> str | None:
    match fields:
        case {"role": str(role)} if role and fields.keys() & {*BODIES, *CALLS}:
            return ROLES.get(fields.pop("role"), role)
        case {"kind": "request" | "response", "parts": list()}:  # Pydantic AI
            return ROLES[fields.pop("kind")]
        case {"type": str(role), "content": _} if role in ROLES:  # LangChain
            return ROLES[fields.pop("type")]
        case {"author": str(author), "actions": dict()}:  # An event of ADK without content
            return "user" if author == "user" else "assistant"
    return None


def _take_parts(fields: Fields, keys: Iterable[str]) -> list[ChatPart]:
    """Blocks stay in place, with the fields that were not read."""
    parts = []
    for key in filter(fields.__contains__, keys):
        items = fields[key] if isinstance(fields[key], list) else [fields[key]]
        for item in items:
            if isinstance(item, dict):
                parts += _block(item)
            elif item not in EMPTY:
                parts.append(ChatPart("text" if isinstance(item, str) else "unknown", item))
        fields[key] = [item for item in items if isinstance(item, dict)]
    return parts


def _take_calls(fields: Fields, parts: list[ChatPart]) -> list[ChatPart]:
    """Skips the calls that are already among the parts: LangChain stores them in both places."""
    calls = []
    for key in CALLS:
        for call in fields[key] if isinstance(fields.get(key), list) else [fields.get(key)]:
            if isinstance(call, dict):
                _take(call, "type")
                inner = call.get("function") or call.get("custom")
                calls.append(_call(inner if isinstance(inner, dict) else call, call))
    return [call for call in calls if not (call.call_id and call in parts[:MOST_COMPARED])]


def _block(block: Fields) -> list[ChatPart]:
    match _take_kind(block):
        case "unknown", _:
            whole = dict(block)
            block.clear()
            return [ChatPart("unknown", whole)]
        case "call", fields:
            return [_call(fields, block)]
        case "result" | "error" as kind, fields:
            return [_result(fields, kind)]
        case kind, fields:
            parts = _take_parts(fields, TEXTS)
    return [replace(part, kind=kind) if part.kind == "text" else part for part in parts] or (
        [] if kind == "text" else [ChatPart(kind, "")]
    )


def _take_kind(block: Fields) -> tuple[Kind, Fields]:
    """What a block is, and where its fields are."""
    for key in ("type", "part_kind", "block_type"):
        if isinstance(name := block.get(key), str):
            if name not in KINDS:
                return "unknown", block
            del block[key]
            inner = block.get("data") if key == "block_type" else None
            return KINDS[name], inner if isinstance(inner, dict) else block
    if isinstance(block.get("text"), str):  # Gemini and Bedrock name no type.
        return "thinking" if block.get("thought") is True else "text", block
    for name, inner in block.items():
        if name in KINDS and isinstance(inner, dict):
            return KINDS[name], inner
    return "result" if "tool_use_id" in block else "unknown", block


def _call(fields: Fields, outer: Fields) -> ChatPart:
    call_id = _take_text(fields, *CALL_IDS) or _take_text(outer, *CALL_IDS)
    return ChatPart("call", _take(fields, *ARGUMENTS), _take_text(fields, *TOOL_NAMES), call_id)


def _result(fields: Fields, kind: Kind) -> ChatPart:
    if any(fields.get(key) == value for key, value in FAILURES):
        kind = "error"
    match output := _take(fields, *OUTPUTS):
        case [{"type": "text" | "input_text", "text": str(text), **others}] if not _pruned(others):
            output = text
    return ChatPart(kind, output, _take_text(fields, *TOOL_NAMES), _take_text(fields, *CALL_IDS))


def _take(fields: Fields, *keys: str) -> object:
    return next((fields.pop(key) for key in keys if fields.get(key) is not None), None)


def _take_text(fields: Fields, *keys: str) -> str:
    """Takes a name or an id, unless it is too long for a heading."""
    for key in keys:
        if isinstance(text := fields.get(key), str) and len(text) <= LONGEST_NAME:
            return str(fields.pop(key))
    return ""


def _pruned(value: Any) -> Any:
    """The value without its empty fields, and without the blocks whose fields were all taken."""
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _pruned(each)) not in EMPTY}
    if isinstance(value, list):
        return [kept for each in value if (kept := _pruned(each)) != {}]
    return value
