"""A stored message as a page shows it: text of a bounded length, and nothing but text."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from django.utils.translation import gettext_lazy as _

from continuity.admin import content, exact_json
from continuity.admin.reading import shapes

LONGEST_PART = 20_000
LONGEST_MESSAGE = 50_000
MOST_PARTS = 100
# A message with more lines of JSON is shown as JSON, and not taken apart.
MOST_LINES = 5000
# A longer part starts folded, unless it is the text of a message.
OPEN_LINES, OPEN_CHARACTERS = 12, 800
LONGEST_SUMMARY = 200

ROLE_LABELS = {
    "user": _("User"),
    "assistant": _("Assistant"),
    "system": _("System"),
    "tool": _("Tool"),
    "remove": _("Removal of a message"),
    "": _("Other item"),
}
PART_LABELS = {
    "system": _("Instructions"),
    "thinking": _("Reasoning"),
    "call": _("Call"),
    "result": _("Result"),
    "error": _("Error"),
    "question": _("Question"),
    "unknown": _("Data"),
    "rest": _("Other fields"),
}


@dataclass(frozen=True)
class ShownPart:
    kind: str
    text: str
    is_json: bool
    is_cut: bool
    name: str = ""
    call_id: str = ""

    @property
    def label(self) -> object:
        return PART_LABELS[self.kind]

    @property
    def is_open(self) -> bool:
        is_short = len(self.text) <= OPEN_CHARACTERS and self.text.count("\n") < OPEN_LINES
        return is_short and self.kind != "rest"

    @property
    def summary(self) -> str:
        return content.shortened(" ".join(self.text.split()), LONGEST_SUMMARY)


@dataclass(frozen=True)
class ShownMessage:
    role: str
    name: str
    parts: list[ShownPart]
    is_cut: bool

    @property
    def label(self) -> object:
        return ROLE_LABELS.get(self.role, self.role)

    @property
    def style(self) -> str:
        return self.role if self.role in ROLE_LABELS else ""


def shown(item: object) -> ShownMessage:
    is_small = not any(islice(exact_json.lines(item), MOST_LINES, None))
    with suppress(RecursionError):
        if is_small and (message := shapes.message_in(item)):
            return shown_message(message)
    part = _json_part("unknown", [item], LONGEST_PART)
    return ShownMessage("", "", [part], part.is_cut)


def shown_message(message: shapes.ChatMessage) -> ShownMessage:
    parts, room = [], LONGEST_MESSAGE
    for part in message.parts[:MOST_PARTS]:
        kind = "system" if (message.role, part.kind) == ("system", "text") else part.kind
        parts.append(_part(kind, part, min(room, LONGEST_PART)))
        room = max(LONGEST_SUMMARY, room - len(parts[-1].text))
    if message.rest:
        parts.append(_json_part("rest", [message.rest], LONGEST_PART))
    is_cut = len(message.parts) > MOST_PARTS or any(part.is_cut for part in parts)
    role = content.visible(content.shortened(message.role, shapes.LONGEST_NAME))
    return ShownMessage(role, content.visible(message.name), parts, is_cut)


def _part(kind: str, part: shapes.ChatPart, room: int) -> ShownPart:
    names = content.visible(part.name), content.visible(part.call_id)
    value = "" if part.value is None else part.value
    if not isinstance(value, str):
        return _json_part(kind, [value], room, *names)
    # A tool's arguments and results are often JSON inside a string.
    may_be_json = kind in ("call", "result", "error") and len(value) <= room
    if may_be_json and (values := content.Content(value.encode(errors="surrogatepass")).values):
        return _json_part(kind, values, room, *names)
    text = content.visible(content.shortened(value, room).replace("\r\n", "\n"))
    return ShownPart(kind, text, False, len(value) > room, *names)


def _json_part(kind: str, values: list[object], room: int, *names: str) -> ShownPart:
    preview = content.preview_json(values, most_lines=room, most_characters=room)
    return ShownPart(kind, "\n".join(preview.lines), True, preview.is_cut, *names)
