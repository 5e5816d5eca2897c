"""The ids of a chat's messages, in the inbox and in the browser.

A prefix keeps the ids that a browser chooses apart from those of the project's own messages.
"""

import hashlib
import re
from collections.abc import Iterable

from continuity.contrib.turns import unique_message_id
from continuity.protocol import validation
from continuity.types import Message

USER, ANSWERS, PROMPT, REPLY = "user:", "answers:", "prompt:", "reply:"
# The key under which a framework's conversation keeps an input's mark.
MARK = "continuity_chat"

_CHAT_ID = re.compile(r"[\w-]{1,128}", re.ASCII)
_BROWSERS_ID = re.compile(rf"(?!{PROMPT}|{REPLY})[\w.:-]{{1,128}}", re.ASCII)


def checked_chat_id(given: str) -> str:
    if not _CHAT_ID.fullmatch(given):
        raise validation.invalid("chat_id", "must have 1 to 128 letters, digits, '_' and '-'")
    return given


def of_question(browsers_id: str) -> str:
    if not _BROWSERS_ID.fullmatch(browsers_id):
        raise validation.invalid(
            "messages",
            "must have ids of 1 to 128 letters, digits, '_', '-', '.' and ':', and a user's "
            f"message must not have one that begins with {PROMPT!r} or {REPLY!r}",
        )
    return USER + browsers_id


def of_answers(approval_ids: Iterable[str]) -> str:
    """Other answers to the same approvals get the same id, so the inbox refuses them."""
    return ANSWERS + _digest(ascii(sorted(approval_ids)))


def is_from_browser(message: Message) -> bool:
    return message.message_id.startswith((USER, ANSWERS))


def is_answers(message: Message) -> bool:
    return message.message_id.startswith(ANSWERS)


def mark_of(message: Message) -> str:
    """Says who wrote an input. Only the mark of a user's message begins with USER."""
    if message.message_id.startswith(USER):
        return message.message_id
    return PROMPT + _digest(unique_message_id(message))


def of_reply(mark: str) -> str:
    return REPLY + mark.removeprefix(USER)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
