"""The inbox's calls on messages, schedules and pauses. They need no handler."""

import math
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from continuity.inbox import arguments
from continuity.inbox.arguments import checked_key
from continuity.inbox.stop_listener import tell_turns_in_test_case
from continuity.protocol import attempts, messages, pauses, schedules, stops, validation
from continuity.protocol.backend import Backend
from continuity.protocol.calls import all_pages
from continuity.protocol.endings import wait_for_end
from continuity.protocol.following import Following
from continuity.protocol.operations import Operation, Result
from continuity.types import Attempt, Chunk, Data, Duration, Key, Message, PauseInfo, Schedule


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
        at: datetime | None = None,
        name: Key | None = None,
        interrupt: bool = False,
    ) -> Message:
        """Idempotent: a repeated message_id returns the first message, and changes nothing.

        A new message cancels the earlier one of its `name`, unless that has begun. With
        `interrupt`, it interrupts the message that has begun.
        """
        given = identity, data, message_id, delay, at, name
        asked = arguments.checked_send(self._backend, *given, interrupt=interrupt)
        return self._interrupt(asked) if interrupt else self._backend.run(asked)

    def get(self, identity: Key, message_id: Key, *, wait: Duration = 0) -> Message | None:
        """The message once it has ended, or as it is after `wait`. None if there is none."""
        return wait_for_end(self._backend.pinned(), *checked_get(identity, message_id, wait))

    def stream(
        self,
        identity: Key,
        message_id: Key,
        after: str | None = None,
        timeout: Duration | None = None,
    ) -> Iterator[Chunk]:
        """The chunks behind the cursor `after`, until the message ends or `timeout` is over."""
        return Following(self._backend, identity, message_id, after, timeout).chunks()

    def interrupt(
        self,
        identity: Key,
        message_id: Key | None = None,
        *,
        grace: Duration = stops.DEFAULT_GRACE,
    ) -> bool:
        """Stops a message that has begun, unless it commits within `grace`. False if none has."""
        grace_ms = round(
            1000 * validation.seconds(grace, "grace", 0, validation.MAX_TTL_MS // 1000)
        )
        if message_id is not None:
            return self._interrupt(stops.Interrupt(*checked_key(identity, message_id), grace_ms))
        return self._interrupt(
            stops.InterruptCurrent(validation.key(identity, "identity"), grace_ms)
        )

    def cancel(
        self, identity: Key, message_id: Key | None = None, *, name: Key | None = None
    ) -> bool:
        """Cancels a message that waits, has failed, or runs without a live lease.

        Returns whether the message is now cancelled. A name means the one that has not begun.
        """
        return self._backend.run(arguments.checked_cancel(identity, message_id, name))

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

    def schedule(
        self, identity: Key, name: Key, data: Data, *, cron: str, tz: str | ZoneInfo = "UTC"
    ) -> Schedule:
        """Sends `data` as a message of that name at each tick. The same again changes nothing."""
        asked = arguments.checked_schedule(self._backend, identity, name, data, cron, tz)
        return self._backend.run(asked)

    def unschedule(self, identity: Key, name: Key) -> bool:
        """Returns whether there was such a schedule. A tick that it has sent already stays."""
        return self._backend.run(arguments.checked_unschedule(identity, name))

    def list_schedules(
        self, *, identity: Key | None = None, prefix: str | None = None
    ) -> Iterator[Schedule]:
        """By identity, and then by name."""
        filters = validation.filters(identity=identity, prefix=prefix)
        return all_pages(self._backend.pinned(), schedules.SchedulePage(Schedule, filters))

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

    def _interrupt(self, asked: Operation[Result]) -> Result:
        result = self._backend.run(asked)
        tell_turns_in_test_case(self._backend)
        return result


def checked_get(
    identity: Key, message_id: Key, wait: Duration
) -> tuple[messages.GetMessage, float]:
    asked = messages.GetMessage(*checked_key(identity, message_id))
    return asked, validation.seconds(wait, "wait", 0, math.inf)
