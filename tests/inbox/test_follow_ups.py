"""What an adapter does after its turn's commit."""

import pytest

from continuity import testing
from continuity.contrib.turns import after_attempt, running_turn
from continuity.inbox import Inbox
from tests.support.inbox import send


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("commits_early", [False, True])
def test_a_follow_up_sees_the_commit_and_cannot_fail_the_turn(
    backend, caplog, is_async, commits_early
):
    async def fail():
        raise ValueError("in a follow-up")

    async def look():
        seen.append(((await backend.aio.load_current("a")).data, running_turn()))

    def begin(turn):
        after_attempt(turn, fail)
        after_attempt(turn, look)
        turn.save(b"saved")
        assert turn.message.attempts > 1

    def handle(turn):
        begin(turn)
        if commits_early:
            turn.commit()
            raise KeyError

    async def ahandle(turn):
        begin(turn)
        if commits_early:
            await turn.acommit()
            raise KeyError

    inbox, seen = Inbox(backend), []
    inbox.handler("a")(ahandle if is_async else handle)
    send(inbox, "m")
    assert (inbox.drain(), seen) == (1, [])
    testing.make_due("a")
    assert (inbox.drain(), seen) == (1, [(b"saved", None)])
    assert inbox.get("a", "m").state == "done"
    assert "in a follow-up" in caplog.text
