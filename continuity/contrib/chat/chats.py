"""One user's chat: what each route does in the inbox, whichever protocol it speaks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import filterfalse

import msgspec

from continuity.contrib.chat import events, ids
from continuity.contrib.chat.events import Start, applied
from continuity.contrib.chat.parts import (
    Answer,
    ChatMessage,
    ToolCall,
    ToolState,
    ToolUpdate,
    checked_messages,
)
from continuity.contrib.chat.transcript import History, shown_input
from continuity.errors import MessageConflict, NotFound
from continuity.inbox import Inbox
from continuity.protocol import validation
from continuity.types import CANCELLED, DONE, FAILED, PENDING_STATES, RUNNING, Chunk, Message


@dataclass(frozen=True)
class Conversation:
    messages: list[ChatMessage]
    states: dict[str, str]
    """By id, the state in the inbox of each question or approved reply that is not finished."""


@dataclass(frozen=True)
class Chat:
    inbox: Inbox
    identity: str
    history: History | None
    on_send: Callable[[str], object] | None

    def ask(self, browsers_id: str, text: str) -> Message:
        if not text.strip():
            raise validation.invalid("messages", "must end with a user's message that has text")
        conflict = "A message cannot be edited once it is sent."
        return self._send(ids.of_question(browsers_id), text, conflict)

    def answer(self, answers: Mapping[str, Answer]) -> Message:
        message_id = ids.of_answers(answers)
        if self.inbox.get(self.identity, message_id) is None:
            asked = {key for each in self._saved()[-1:] for key in each.open_approvals}
            if answers.keys() < asked:
                raise validation.invalid("messages", "must answer all open approvals at once")
            # A copy of this request may have been sent and handled since the first look.
            if answers.keys() != asked and self.inbox.get(self.identity, message_id) is None:
                raise self._conflict("That approval is not open.", message_id)
        data = msgspec.json.encode(answers, order="sorted")
        return self._send(message_id, data, "That approval has been answered already.")

    def retry(self, browsers_id: str) -> Message:
        """Retries the user's message, or the answer to an approval in the reply to it."""
        message_id, is_in_reply = ids.of_question(browsers_id), False
        for each in self._listed():
            if each.message_id.startswith(ids.USER):
                is_in_reply = each.message_id == message_id
            is_retried = is_in_reply and each.state == FAILED and ids.is_from_browser(each)
            if is_retried and self.inbox.retry(self.identity, each.message_id):
                return self._announce(each)
        raise self._conflict("Only a reply that has failed can be regenerated.", message_id)

    def stop(self) -> bool:
        for message in self._pending(self._listed())[:1]:
            key = self.identity, message.message_id
            # The message may begin between the first two calls.
            return (
                self.inbox.interrupt(*key) or self.inbox.cancel(*key) or self.inbox.interrupt(*key)
            )
        return False

    def current(self) -> list[Message]:
        """The messages whose replies are still to come, or else the one with the newest reply."""
        pending = self._pending(listed := self._listed())
        ran = [each for each in listed if each.attempts and each.state not in PENDING_STATES]
        ran.sort(key=lambda each: each.due_at)
        if not (ran and self._has_reply(ran[-1])):
            ran = list(filter(ids.is_from_browser, ran))
        # A page may have loaded the chat just before the last reply ended and the next began.
        last = [each for each in ran[-1:] if not pending or self._has_delayed(each, pending[0])]
        return [each for each in last if self._first_chunk(each)] + pending

    def conversation(self) -> Conversation:
        # The inbox is read first, so a message that ends meanwhile is in both rather than neither.
        sent = list(filter(ids.is_from_browser, self._listed()))
        saved = self._saved()
        for message in filter(ids.is_answers, sent):
            saved[-1:] = [self._with_answers(each, message) for each in saved[-1:]]
        running = saved[-1:] if any(each.state in PENDING_STATES for each in sent) else []
        saved = [each if each in running else _with_calls_ended(each) for each in saved]
        return Conversation(self._with_unsaved_questions(saved, sent), _states_of(sent, saved))

    def _with_unsaved_questions(
        self, saved: list[ChatMessage], sent: list[Message]
    ) -> list[ChatMessage]:
        """Puts each unfinished question before the next question that is saved, or else last."""
        known = {each.id for each in saved}
        before: dict[str, list[ChatMessage]] = {}
        unsaved: list[ChatMessage] = []
        for message in filterfalse(ids.is_answers, sent):
            if (browsers_id := message.message_id.removeprefix(ids.USER)) in known:
                before[browsers_id], unsaved = unsaved, []
            elif _is_unfinished(message) and (data := self._data_of(message)):
                unsaved += shown_input(message.message_id, data.decode(errors="replace"))
        merged = [each for later in saved for each in (*before.get(later.id, ()), later)]
        return merged + unsaved

    def _with_answers(self, reply: ChatMessage, message: Message) -> ChatMessage:
        """The saved reply still asks until the answers' turn has committed."""
        asked = reply.open_approvals
        if message.message_id != ids.of_answers(asked) or not (data := self._data_of(message)):
            return reply
        changes = []
        for approval, answer in msgspec.json.decode(data, type=dict[str, Answer]).items():
            state: ToolState = "approved" if message.state in PENDING_STATES else "failed"
            changes.append(ToolUpdate(asked[approval].id, state if answer.approved else "declined"))
        return applied(reply, changes)

    def _pending(self, listed: list[Message]) -> list[Message]:
        """In the order in which they will run. A timer's reply counts once it has begun."""
        pending = [each for each in listed if each.state in PENDING_STATES]
        pending.sort(key=lambda each: each.state != RUNNING and not each.attempts)
        return [each for each in pending if ids.is_from_browser(each) or self._has_reply(each)]

    def _has_reply(self, message: Message) -> bool:
        """The project's other messages to this agent, and their streams, are not the browser's."""
        first = self._first_chunk(message) if message.attempts else None
        return first is not None and isinstance(events.decode(first), Start)

    def _has_delayed(self, ended: Message, later: Message) -> bool:
        attempts = self.inbox.list_attempts(self.identity, ended.message_id)
        ends = (each.ended_at for each in attempts if each.outcome == DONE)
        return any(at and at > later.sent_at for at in ends)

    def _first_chunk(self, message: Message) -> bytes | None:
        try:
            chunks = self.inbox.stream(self.identity, message.message_id, timeout=0)
            first: Chunk | None = next(chunks, None)
        except NotFound:
            return None
        return first.data if first else None

    def _listed(self) -> list[Message]:
        return list(self.inbox.list_messages(identity=self.identity))

    def _data_of(self, listed: Message) -> bytes | None:
        message = self.inbox.get(self.identity, listed.message_id)
        return message.data if message else None

    def _saved(self) -> list[ChatMessage]:
        if self.history is None:
            raise NotFound("The conversation and approvals need chat_urls(history=...).")
        return checked_messages(self.history(self.identity))

    def _send(self, message_id: str, data: bytes | str, conflict: str) -> Message:
        try:
            return self._announce(self.inbox.send(self.identity, data, message_id=message_id))
        except MessageConflict:
            raise self._conflict(conflict, message_id) from None

    def _announce(self, message: Message) -> Message:
        if self.on_send:
            self.on_send(self.identity)
        return message

    def _conflict(self, detail: str, message_id: str) -> MessageConflict:
        return MessageConflict(detail, identity=self.identity, message_id=message_id)


def _is_unfinished(message: Message) -> bool:
    """A failed message counts, because the user can regenerate its reply."""
    return message.state not in (DONE, CANCELLED)


def _states_of(sent: list[Message], saved: list[ChatMessage]) -> dict[str, str]:
    """The state of a message that answers approvals is shown on the reply that asked for them."""
    states = {}
    for message in filter(_is_unfinished, sent):
        if not ids.is_answers(message):
            states[message.message_id.removeprefix(ids.USER)] = message.state
        elif saved and (message is sent[-1] or message.state in PENDING_STATES):
            states[saved[-1].id] = message.state
    return states


def _with_calls_ended(message: ChatMessage) -> ChatMessage:
    """A stopped run may have left a call without a result."""
    calls = (each for each in message.parts if isinstance(each, ToolCall))
    left = [ToolUpdate(each.id, "failed") for each in calls if each.state in ("called", "approved")]
    return applied(message, left) if left else message
