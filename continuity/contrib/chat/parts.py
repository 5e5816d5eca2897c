"""A chat's messages, in a shape that belongs to no framework and no protocol."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from continuity.protocol import validation

ToolState = Literal["called", "asking", "approved", "done", "failed", "declined"]
FINAL_STATES = "done", "failed", "declined"
# What the browser and the model read in place of a result. A tool's own error may have secrets.
FAILED = "The tool did not finish."
DECLINED = "The user did not approve this call."


class Text(Struct, tag="text", frozen=True):
    text: str


class Reasoning(Struct, tag="reasoning", frozen=True):
    text: str


class ToolCall(Struct, tag="tool", frozen=True):
    id: str
    name: str
    input: Any = None
    state: ToolState = "called"
    output: Any = None
    approval_id: str | None = None


class ToolUpdate(Struct, tag="update", frozen=True, omit_defaults=True):
    """Changes the latest call with that id."""

    id: str
    state: ToolState
    output: Any = None
    approval_id: str | None = None


Part = Text | Reasoning | ToolCall


class ChatMessage(Struct, frozen=True):
    id: str
    role: Literal["user", "assistant"]
    parts: list[Part]

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.parts if isinstance(each, Text))

    @property
    def open_approvals(self) -> dict[str, ToolCall]:
        calls = (each for each in self.parts if isinstance(each, ToolCall))
        return {c.approval_id: c for c in calls if c.state == "asking" and c.approval_id}


class Answer(Struct, frozen=True):
    approved: bool
    reason: str | None = None

    @property
    def refusal(self) -> str:
        """What the model is told if the call is not approved."""
        return f"{DECLINED} Their reason: {self.reason}" if self.reason else DECLINED


class Calls:
    """A reply's tool calls. A model may use an id twice, so each call gets a unique id too."""

    def __init__(self, reply_id: str) -> None:
        self._reply_id = reply_id
        self._uses: Counter[str] = Counter()
        self.by_unique_id: dict[str, ToolCall] = {}

    def add(self, call: ToolCall) -> str:
        self._uses[call.id] += 1
        self.by_unique_id[unique_id := self._latest(call.id)] = call
        return unique_id

    def update(self, update: ToolUpdate) -> str | None:
        """Returns the call's unique id, or None if there is no such call or it has ended."""
        call = self.by_unique_id.get(unique_id := self._latest(update.id))
        if call is None or call.state in FINAL_STATES:
            return None
        approval_id = update.approval_id or call.approval_id
        self.by_unique_id[unique_id] = structs.replace(
            call, state=update.state, output=update.output, approval_id=approval_id
        )
        return unique_id

    def _latest(self, call_id: str) -> str:
        return f"{self._reply_id}/{call_id}/{self._uses[call_id]}"


def checked_messages(given: Iterable[Mapping[str, Any]]) -> list[ChatMessage]:
    try:
        return msgspec.convert(list(given), list[ChatMessage])
    except (TypeError, msgspec.ValidationError) as error:
        raise validation.invalid("history", f"must be a list of chat messages: {error}") from None


def as_dicts(messages: Iterable[ChatMessage]) -> list[dict[str, Any]]:
    """A tool's input or output may be any object. What JSON cannot hold becomes text."""
    return [msgspec.json.decode(msgspec.json.encode(each, enc_hook=str)) for each in messages]
