"""Readers of streams, who lose their connection now and then, and go on from their cursor."""

import asyncio
import itertools
from collections import deque
from contextlib import aclosing

from continuity.inbox import Inbox
from tests.faults.traffic import chunks, interrupts
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.messages import IDENTITIES, list_running
from tests.faults.traffic.outcomes import Logged

AT_ONCE = 3


class StreamReader:
    """Follows a few running messages to their ends, and reads an earlier message again."""

    identities = IDENTITIES

    def __init__(self, backend, log, chance, identities):
        self._inbox, self._log, self._random = Inbox(backend), log, chance
        self._identities, self._followed = identities, deque(maxlen=20)

    def step(self):
        # An exception from a signal would only end the event loop.
        interrupts.forbid()
        running = list_running(self._inbox, self._log, self._identities)
        if live := self._random.sample(running, min(len(running), AT_ONCE)):
            again = self._random.sample(self._followed, min(len(self._followed), 1))
            asyncio.run(self._read_all(live + again))
            self._followed += live

    async def _read_all(self, messages):
        await asyncio.gather(*itertools.starmap(self._read, messages))

    async def _read(self, identity, message):
        with Logged(self._log, "read", identity, message=message) as logged:
            read, resumed = [], 0
            while not (read and read[-1].kind == "end"):
                resumed += bool(read)
                after = read[-1].cursor if read else None
                read += await self._read_a_while(identity, message, after)
            logged.result = {"stream": chunks.as_logged(read), "resumed": resumed}

    async def _read_a_while(self, *key_and_cursor):
        most, timeout = self._random.choice([1, 3, 100]), self._random.choice([TTL, 20 * TTL])
        if self._random.random() < 0.5:
            stream = self._inbox.stream(*key_and_cursor, timeout)
            return await asyncio.to_thread(list, itertools.islice(stream, most))
        read = []
        async with aclosing(self._inbox.aio.stream(*key_and_cursor, timeout)) as stream:
            async for chunk in stream:
                read.append(chunk)
                if len(read) == most:
                    break
        return read
