"""Helpers that run async tests, and that run code outside a task's context."""

import asyncio
from contextvars import Context
from functools import wraps

from tests.support.concurrency import LONGEST_WAIT


def in_a_loop(test):
    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 2 * LONGEST_WAIT))

    return run


def outside(coroutine):
    """A task that was not started inside any `async with` block."""
    return asyncio.create_task(coroutine, context=Context())


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def read_in_new_tasks(generator):
    """Reads each chunk in a new task, as a loop that sends keep-alives does."""

    async def step():
        return await anext(generator, None)

    chunks = []
    while (chunk := await outside(step())) is not None:
        chunks.append(chunk)
    return chunks
