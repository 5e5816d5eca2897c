"""How a tool asks for approval, and how a graph's interrupts are shown as approvals."""

from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.config import get_config
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Interrupt, interrupt

from continuity.contrib.chat.events import Change
from continuity.contrib.chat.parts import DECLINED, FINAL_STATES, ChatMessage, ToolCall, ToolUpdate
from continuity.protocol import validation

# In a run's `configurable`: by task and then by call, None for approved, or else the refusal.
ANSWERS = "__continuity_answers"
NOT_ASKED = "Not done: the user can approve only one of these calls at a time. Call it again."


def ask_approval(runtime: ToolRuntime[Any, Any]) -> str | None:
    """In a tool: None once the user has approved the call. Otherwise return this to the model."""
    settings, call_id = get_config()["configurable"], runtime.tool_call_id
    # Each answer runs the whole task again. So a task asks only once, or a second approval
    # would repeat the call that the first one had let through.
    if (answers := settings.get(ANSWERS, {}).get(task := settings["checkpoint_ns"])) is not None:
        refusal: str | None = answers.get(call_id, NOT_ASKED)
        return refusal
    state = runtime.state
    messages = state["messages"] if isinstance(state, dict) else getattr(state, "messages", state)
    calls = (c for m in reversed(messages) if isinstance(m, AIMessage) for c in m.tool_calls)
    if (call := next((each for each in calls if each["id"] == call_id), None)) is None:
        raise validation.invalid("runtime", "must be of a call that is in the state's messages")
    return None if interrupt({"tool_call": dict(call), "task": task}) is True else DECLINED


def task_of(waiting: Interrupt) -> str | None:
    """None unless the interrupt comes from ask_approval()."""
    match waiting.value:
        case {"tool_call": dict(), "task": str(task)}:
            return task
    return None


def as_changes(interrupts: Iterable[Interrupt], reply: ChatMessage | None) -> Iterator[Change]:
    """An interrupt of the graph's own is shown as the call of a tool named `interrupt`."""
    calls = (each for each in (reply.parts if reply else ()) if isinstance(each, ToolCall))
    unanswered = {each.id for each in calls if each.state not in FINAL_STATES}
    for each in interrupts:
        call = ToolCall(each.id, "interrupt", each.value)
        if task_of(each):
            asked = each.value["tool_call"]
            call = ToolCall(asked["id"], asked["name"], asked["args"])
        if call.id not in unanswered:
            yield call
        yield ToolUpdate(call.id, "asking", approval_id=each.id)
