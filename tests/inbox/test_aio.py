"""inbox.aio"""

import asyncio
import inspect
import threading

import pytest
from asgiref.sync import async_to_sync
from django.http import HttpResponse
from django.urls import path

from continuity.errors import InvalidRequest
from continuity.inbox.calls import MessageCalls
from continuity.store.threads import ASYNC_THREADS
from continuity.waking.waker import Waker
from tests.support.concurrency import LONGEST_WAIT, background_threads, eventually, in_threads
from tests.support.inbox import append, ended, fail, send, working

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]


@pytest.fixture
def waits(monkeypatch):
    """The tasks that are waiting for a change."""
    tasks, wait = set(), Waker.await_

    async def counted(self, pause):
        tasks.add(task := asyncio.current_task())
        try:
            await wait(self, pause)
        finally:
            tasks.discard(task)

    monkeypatch.setattr(Waker, "await_", counted)
    return tasks


async def until(condition):
    async with asyncio.timeout(LONGEST_WAIT):
        while not condition():
            await asyncio.sleep(0.01)


def test_aio_has_every_call_on_messages_with_the_same_arguments(local):
    names = {name for name in dir(MessageCalls) if not name.startswith("_")}
    assert names == {name for name in dir(local.aio) if not name.startswith("_")}
    for name in names:
        sync, twin = getattr(local, name), getattr(local.aio, name)
        assert inspect.signature(twin).parameters == inspect.signature(sync).parameters


def test_the_calls_work_as_coroutines(inbox):
    async def main(aio):
        assert await aio.retry("a", "failed")
        sent = await aio.send("a", b"data", message_id="m", delay=3600)
        assert await aio.get("a", "m") == await aio.get("a", "m", wait=0.05) == sent
        assert await aio.cancel("a", "m")
        assert [each.state async for each in aio.list_messages()] == ["waiting", "cancelled"]
        assert await aio.get("a", "none", wait=3600) is None
        assert await aio.list_attempts("a", "m") == []
        await aio.pause("a")
        assert [each.prefix for each in await aio.list_pauses()] == ["a"]
        assert await aio.resume("a")
        with pytest.raises(InvalidRequest, match="wait"):
            await aio.get("a", "m", wait=-1)

    inbox.handler("a", attempts=1)(fail)
    send(inbox, "failed")
    inbox.drain()
    asyncio.run(main(inbox.aio))


@pytest.mark.slow
def test_a_thousand_gets_wait_without_a_thread_each(inbox, local, waits):
    async def main():
        gets = [inbox.aio.get("a", names[n % len(names)], wait=3600) for n in range(1000)]
        together = asyncio.gather(*gets)
        await until(lambda: len(waits) == 1000)
        assert threading.active_count() - threads_before < 3 * ASYNC_THREADS
        await asyncio.to_thread(lambda: in_threads(1, lambda _: local.drain()))
        return await asyncio.wait_for(together, LONGEST_WAIT)

    names = [f"m{n}" for n in range(10)]
    local.handler("a")(append)
    send(local, *names)
    threads_before = threading.active_count()
    assert [each.result.decode().lower() for each in asyncio.run(main())] == names * 100


@pytest.mark.slow
def test_a_cancelled_get_stops_waiting_and_leaves_the_other_gets_alone(local, waits):
    async def main():
        first, second = (asyncio.create_task(local.aio.get("a", "m", wait=3600)) for _ in "12")
        await until(lambda: len(waits) == 2)
        first.cancel()
        await asyncio.wait([first])
        assert (first.cancelled(), waits) == (True, {second})
        await local.aio.cancel("a", "m")
        return await asyncio.wait_for(second, LONGEST_WAIT)

    send(local, "m")
    assert asyncio.run(main()).state == "cancelled"
    eventually(lambda: not background_threads())


def test_an_async_handler_can_ask_another_agent_and_wait_for_the_answer(inbox):
    @inbox.handler("a")
    async def ask(turn):
        await inbox.aio.send("b", turn.message.data, message_id="question")
        return (await inbox.aio.get("b", "question", wait=LONGEST_WAIT)).result

    inbox.handler("b")(append)
    send(inbox, "hello")
    with working(inbox):
        assert ended(inbox, "hello").result == b"HELLO"


def test_an_async_view_can_send_and_wait_under_asgi(local, async_client, settings):
    async def view(request):
        sent = await local.aio.send("a", request.body)
        return HttpResponse((await local.aio.get("a", sent.message_id, wait=LONGEST_WAIT)).result)

    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [path("", view)]})
    local.handler("a")(append)
    with working(local):
        assert async_to_sync(async_client.post)("/", b"hello", "text/plain").content == b"HELLO"
