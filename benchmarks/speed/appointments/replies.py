"""A coordinator's question and its answer: as a reply, and as a send that the agent makes."""

from functools import partial
from uuid import uuid4

from benchmarks.harness.timing import Timing, expect, interleaved
from continuity.inbox import Inbox, Turn
from continuity.store import ContinuityStore

BY_HAND, AS_REPLY = b"sent back by hand", b"reply=True"
ANSWER = b"answer"


def compare(rounds: int) -> dict[str, Timing]:
    def coordinate(turn: Turn) -> None:
        if (way := turn.message.data) in (BY_HAND, AS_REPLY):
            turn.send(agent, way, reply=way == AS_REPLY)
        else:
            heard.append(turn.message.data)

    def answer(turn: Turn) -> bytes | None:
        if turn.message.data == AS_REPLY:
            return ANSWER
        turn.send(coordinator, ANSWER)
        return None

    def ask(way: bytes) -> None:
        inbox.send(coordinator, way)
        expect(inbox.drain() == 3 and heard.pop() == ANSWER, "The answer did not arrive.")

    inbox, heard = Inbox(ContinuityStore()), list[bytes | None]()
    inbox.handler(coordinator := uuid4().hex)(coordinate)
    inbox.handler(agent := uuid4().hex)(answer)
    calls = {way.decode(): partial(ask, way) for way in (BY_HAND, AS_REPLY)}
    return interleaved(rounds, lambda: calls)
