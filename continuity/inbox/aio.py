"""`inbox.aio`: the calls on messages as coroutines."""

from collections.abc import AsyncIterator

from continuity.inbox.calls import MessageCalls, checked_get
from continuity.protocol.aio import AsyncTwins
from continuity.protocol.backend import Backend
from continuity.protocol.endings import await_end
from continuity.protocol.following import Following
from continuity.types import Chunk, Duration, Key, Message


class AsyncMessageCalls(AsyncTwins):
    def __init__(self, backend: Backend) -> None:
        calls = MessageCalls(backend)
        super().__init__(backend, MessageCalls)
        self.send = self._call(calls.send)
        self.cancel = self._call(calls.cancel)
        self.interrupt = self._call(calls.interrupt)
        self.retry = self._call(calls.retry)
        self.list_messages = self._list(calls.list_messages)
        self.list_attempts = self._call(calls.list_attempts)
        self.schedule = self._call(calls.schedule)
        self.unschedule = self._call(calls.unschedule)
        self.list_schedules = self._list(calls.list_schedules)
        self.pause = self._call(calls.pause)
        self.resume = self._call(calls.resume)
        self.list_pauses = self._call(calls.list_pauses)

    async def get(self, identity: Key, message_id: Key, *, wait: Duration = 0) -> Message | None:
        """The task takes no thread while it waits."""
        return await await_end(self._backend.pinned(), *checked_get(identity, message_id, wait))

    def stream(
        self,
        identity: Key,
        message_id: Key,
        after: str | None = None,
        timeout: Duration | None = None,
    ) -> AsyncIterator[Chunk]:
        """For `async for`. The iterator takes no thread while it waits."""
        return Following(self._backend, identity, message_id, after, timeout).achunks()
