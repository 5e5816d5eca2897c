"""Builds a chat's messages from a framework's conversation."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from continuity.contrib.chat import ids
from continuity.contrib.chat.events import Change, applied
from continuity.contrib.chat.parts import ChatMessage, Text, as_dicts
from continuity.holding.facade import Facade, checked_facade

History = Callable[[str], Iterable[Mapping[str, Any]]]
"""Gives an identity's messages as JSON values, oldest first."""


class Transcript:
    def __init__(self) -> None:
        self._exchanges: list[tuple[str, str, list[Change]]] = [(ids.PROMPT, "", [])]

    def ask(self, mark: str | None, text: str) -> None:
        """An input from outside a chat handler has no mark, and counts as the user's."""
        self._exchanges.append((mark or f"{ids.USER}earlier-{len(self._exchanges)}", text, []))

    def add(self, changes: Iterable[Change]) -> None:
        self._exchanges[-1][2].extend(changes)

    def messages(self) -> list[ChatMessage]:
        messages = []
        for mark, text, changes in self._exchanges:
            messages += shown_input(mark, text)
            if (reply := applied(empty_reply(mark), changes)).parts:
                messages.append(reply)
        return messages


def empty_reply(mark: str) -> ChatMessage:
    return ChatMessage(ids.of_reply(mark), "assistant", [])


def shown_input(mark: str, text: str) -> list[ChatMessage]:
    """A timer's or another agent's message is for the model alone."""
    if not mark.startswith(ids.USER):
        return []
    return [ChatMessage(mark.removeprefix(ids.USER), "user", [Text(text)])]


def history_in_snapshot(
    backend: Facade, messages_in: Callable[[bytes, str], Iterable[ChatMessage]]
) -> History:
    def history(identity: str) -> list[dict[str, Any]]:
        snapshot = backend.load_current(identity)
        return as_dicts(messages_in(snapshot.data, identity)) if snapshot else []

    checked_facade(backend)
    return history
