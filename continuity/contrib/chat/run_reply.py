"""The reply of a framework's run, with what the adapters need besides its public calls."""

from collections.abc import Sequence

from continuity.contrib.chat import events
from continuity.contrib.chat.parts import ChatMessage, Text
from continuity.contrib.chat.reply import Reply


class RunReply(Reply):
    @property
    def mark(self) -> str:
        """The conversation keeps this with the message, so that its history has the same ids."""
        return self._mark

    @property
    def whole(self) -> ChatMessage:
        return self._whole()

    @property
    def position(self) -> int:
        return len(self._chunks)

    def add(self, *changes: events.Change) -> None:
        for change in changes:
            self._add(change)

    def since(self, position: int) -> ChatMessage:
        """What the turn has added to the reply since that position."""
        changes = map(events.decode, self._chunks[position:])
        return events.applied(ChatMessage(self._start.reply.id, "assistant", []), changes)

    def text_missing_from(self, messages: Sequence[ChatMessage]) -> str:
        """What the user has read of this reply, and a stopped run's conversation lacks."""
        kept = "".join(each.text for each in messages[-1:] if each.id == self._start.reply.id)
        new = self.since(0)
        said = self._start.reply.text + new.text
        if said.startswith(kept) or kept.startswith(said):
            return said[len(kept) :]
        # The stream also has words that the framework has dropped, such as a rejected reply's.
        last = "".join(each.text for each in new.parts[-1:] if isinstance(each, Text))
        return "" if kept.endswith(last) else last
