"""One question, tool call and answer, as each framework stores them."""

import json
import time
from typing import Any

Messages = list[dict[str, Any]]

QUESTION = "Where is order 1042?"
TOOL, CALL_ID, ARGUMENTS = "track_parcel", "call-1", {"order": 1042}
RESULT = {"status": "in transit", "due": "Thursday"}
ANSWER = "It is on its way, and should reach you on Thursday.\nShall I tell you when it arrives?"


def langchain() -> Messages:
    call = {"id": CALL_ID, "name": TOOL, "args": ARGUMENTS}
    return [
        {"type": "human", "content": QUESTION},
        {"type": "ai", "content": "", "tool_calls": [call]},
        {"type": "tool", "content": json.dumps(RESULT), "name": TOOL, "tool_call_id": CALL_ID},
        {"type": "ai", "content": ANSWER},
    ]


def openai_agents() -> object:
    call = {"call_id": CALL_ID, "name": TOOL, "arguments": json.dumps(ARGUMENTS)}
    items = [
        {"role": "user", "content": QUESTION},
        {"type": "function_call", **call},
        {"type": "function_call_output", "call_id": CALL_ID, "output": json.dumps(RESULT)},
        {"role": "assistant", "content": ANSWER},
    ]
    return {"format": "openai-agents-session", "version": 1, "items": items}


def adk() -> object:
    now, call = time.time(), {"id": CALL_ID, "name": TOOL}
    parts = [
        ("user", "user", {"text": QUESTION}),
        ("support", "model", {"function_call": {**call, "args": ARGUMENTS}}),
        ("support", "user", {"function_response": {**call, "response": RESULT}}),
        ("support", "model", {"text": ANSWER}),
    ]
    events = [
        {"author": author, "timestamp": now, "content": {"role": role, "parts": [part]}}
        for author, role, part in parts
    ]
    return {
        **{"format": "adk-session", "version": 1, "last_update_time": now},
        **{"app_name": "sample", "user_id": "customer", "id": "chat"},
        **{"state": {"plan": "premium"}, "events": events, "updates": [], "messages": {}},
    }


def pydantic_ai() -> object:
    call = {"tool_name": TOOL, "tool_call_id": CALL_ID}
    parts = [
        ("request", {"part_kind": "user-prompt", "content": QUESTION}),
        ("response", {"part_kind": "tool-call", **call, "args": ARGUMENTS}),
        ("request", {"part_kind": "tool-return", **call, "content": RESULT}),
        ("response", {"part_kind": "text", "content": ANSWER}),
    ]
    return [{"kind": kind, "parts": [part]} for kind, part in parts]


def mobkit() -> object:
    def assistant(kind: str, **data: object) -> object:
        return {"role": "block_assistant", "blocks": [{"block_type": kind, "data": data}]}

    result = {"tool_use_id": CALL_ID, "content": json.dumps(RESULT)}
    messages = [
        {"role": "user", "content": QUESTION},
        assistant("tool_use", id=CALL_ID, name=TOOL, args=ARGUMENTS),
        {"role": "tool_results", "results": [result]},
        assistant("text", text=ANSWER),
    ]
    return {"messages": messages}
