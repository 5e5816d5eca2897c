"""Reads a browser's request, in what both protocols have in common."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import msgspec
from rest_framework.parsers import BaseParser

from continuity.api import reading
from continuity.contrib.chat import ids
from continuity.contrib.chat.parts import Answer
from continuity.protocol import validation

T = TypeVar("T")

# Both clients post the whole conversation, so Django's limit on uploads would end a long chat.
MAX_BODY_BYTES = 16 * 1024 * 1024
# An escaped backslash and a whole surrogate pair are kept. The last choice is half of a pair.
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    id: str
    text: str


@dataclass(frozen=True)
class Posted:
    chat_id: str
    question: Question | None = None
    answers: dict[str, Answer] = field(default_factory=dict)
    retry_of: str | None = None


class Heading(Protocol):
    id: str
    role: str


H = TypeVar("H", bound=Heading)


class BodyParser(BaseParser):
    """A DRF parser, because a session's CSRF check reads the body too. It returns bytes."""

    media_type = "application/json"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        data = reading.body(parser_context["request"], "A chat's request", MAX_BODY_BYTES)
        # JavaScript can cut an emoji in two. Refusing that would refuse all later requests too.
        return _ESCAPE.sub(lambda found: found[1] or rb"\ufffd", data)


def decoded(data: bytes | msgspec.Raw, kind: type[T], field: str) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, RecursionError) as error:
        raise validation.invalid(field, f"does not follow the protocol: {error}") from None


def unanswered_in(messages: Sequence[H]) -> H | None:
    """The newest message of the user, unless the browser has one of our replies behind it."""
    for message in reversed(messages):
        if message.id.startswith(ids.REPLY) and message.role != "user":
            break
        if message.role == "user":
            return message
    return None


def text_in(parts: Iterable[tuple[str, str]]) -> str:
    """Takes each part's type and text. An attachment is refused rather than dropped."""
    texts = []
    for kind, text in parts:
        if kind != "text":
            raise validation.invalid(
                "messages", f"may have only text from the user, not {kind!r:.40}"
            )
        texts.append(text)
    return "\n".join(texts)
