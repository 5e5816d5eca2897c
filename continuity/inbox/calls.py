"""The inbox's calls on messages and pauses. They need no handler."""

import math
from collections.abc import Iterator

from continuity.inbox.turn import checked_key, checked_send
from continuity.protocol import attempts, messages, pauses, validation
from continuity.protocol.backend import Backend
from continuity.protocol.calls import all_pages
from continuity.protocol.endings import wait_for_end
from continuity.types import Attempt, Data, Duration, Key, Message, PauseInfo


class MessageCalls:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def send(
        self,
        identity: Key,
        data: Data,
        *,
        message_id: Key | None = None,
        delay: Duration = 0,
    ) -> Message:
        """Idempotent: a repeated message_id returns the first message, and changes nothing."""
        return self._backend.run(checked_send(self._backend, identity, data, message_id, delay))

    def get(self, identity: Key, message_id: Key, *, wait: Duration = 0) -> Message | None:
        """The message once it has ended, or as it is after `wait`. None if there is none."""
        return wait_for_end(self._backend.pinned(), *checked_get(identity, message_id, wait))

    def cancel(self, identity: Key, message_id: Key) -> bool:
        """Cancels a waiting or failed message. Returns whether the message is now cancelled."""
        return self._backend.run(messages.Cancel(*checked_key(identity, message_id)))

    def retry(self, identity: Key, message_id: Key) -> bool:
        """Queues a failed message again, behind the others, with its steps and fresh attempts."""
        return self._backend.run(messages.Retry(*checked_key(identity, message_id)))

    def list_messages(
        self, *, identity: Key | None = None, prefix: str | None = None, state: str | None = None
    ) -> Iterator[Message]:
        """The messages without data or result, by identity and then in the order of sending."""
        filters = validation.filters(identity=identity, prefix=prefix, state=state)
        return all_pages(self._backend.pinned(), messages.MessagePage(Message, filters))

    def list_attempts(self, identity: Key, message_id: Key) -> list[Attempt]:
        """The first attempt and the last 50, oldest first. Empty if there is no such message."""
        return self._backend.run(attempts.ListAttempts(*checked_key(identity, message_id)))

    def pause(self, prefix: str, duration: Duration | None = None) -> None:
        """No turn begins under the prefix until resume(), or for `duration`."""
        duration_ms = None if duration is None else validation.delay_ms(duration, "duration")
        self._backend.run(pauses.PausePrefix(validation.prefix(prefix), duration_ms))

    def resume(self, prefix: str) -> bool:
        """Lifts the pause of exactly that prefix. Returns whether it was paused."""
        return self._backend.run(pauses.ResumePrefix(validation.prefix(prefix)))

    def list_pauses(self) -> list[PauseInfo]:
        """The pauses that cover any identity that the caller may read, by prefix."""
        return self._backend.run(pauses.ListPauses())


def checked_get(
    identity: Key, message_id: Key, wait: Duration
) -> tuple[messages.GetMessage, float]:
    asked = messages.GetMessage(*checked_key(identity, message_id))
    return asked, validation.seconds(wait, "wait", 0, math.inf)
