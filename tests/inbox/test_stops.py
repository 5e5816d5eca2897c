"""interrupt(), as its caller and the handler see it."""

import asyncio

import pytest

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.by_database]


def test_a_handler_that_commits_within_the_grace_is_done(inbox):
    @inbox.handler("a")
    async def handle(turn):
        async with turn.until_interrupted():
            assert await inbox.aio.interrupt("a", "m")
            await asyncio.sleep(20)
        return "so far"

    inbox.send("a", b"", message_id="m")
    inbox.drain()

    assert inbox.get("a", "m").result == b"so far"


@pytest.mark.parametrize("grace", [0, 0.2])
def test_a_handler_that_outlasts_the_grace_changes_nothing(inbox, backend, grace):
    @inbox.handler("a")
    def handle(turn):
        turn.save(b"late")
        assert inbox.interrupt("a", grace=grace)
        assert turn.lost.wait(10)

    inbox.send("a", b"", message_id="m")
    inbox.drain()

    assert inbox.get("a", "m").state == "cancelled"
    assert [(each.outcome, each.error) for each in inbox.list_attempts("a", "m")] == [
        ("cancelled", None)
    ]
    assert backend.load_current("a") is None
