"""A model that streams and never repeats a token, and a tool that emits.

A conversation is a list of ("user", text), ("text", text), ("call", id) and ("result", id, text).
"""

import asyncio
from uuid import uuid4

from continuity.inbox import Inbox, current_turn
from tests.contrib.pages import examples_in


def unique():
    return f"<{uuid4().hex[:8]}>"


class Talker:
    """Answers a question with a text and a call of its tool, and the result with another text."""

    def __init__(self):
        self.requests = []

    async def reach(self, point):
        """Tests replace this, to disturb the run at one of its points."""

    async def reply(self, conversation):
        """Yields ("text", token) twice, and then perhaps ("call", id)."""
        self.requests.append(conversation)
        for _ in range(2):
            await self.reach("model")
            yield "text", unique()
            await asyncio.sleep(0)
        if conversation[-1][0] == "user":
            yield "call", uuid4().hex

    async def look_up(self) -> str:
        """Returns all that it has emitted."""

        async def find(key):
            turn.emit(found := unique())
            await self.reach("step")
            return found

        (turn := current_turn()).emit("[")
        found = await turn.astep("find", find)
        await self.reach("tool")
        turn.emit("]")
        return f"[{found}]"


def documented(page, backend, **names):
    """Runs the page's example of streaming, and returns its inbox and handler."""
    names["inbox"] = Inbox(backend)
    exec(next(each for each in examples_in(page) if "def streaming_chat" in each), names)
    return names["inbox"], names["streaming_chat"]


def streamed(inbox, message):
    *chunks, end = inbox.stream(message.identity, message.message_id)
    assert end.state == "done", inbox.get(message.identity, message.message_id).error
    return b"".join(each.data for each in chunks).decode()


def check_stream_agrees(stream, conversation):
    """For a conversation whose last question was answered in full."""
    kinds = [each[0] for each in conversation[-5:]]
    assert kinds == ["user", "text", "call", "result", "text"], conversation
    said = "".join(each[-1] for each in conversation[-4:] if each[0] != "call")
    assert stream == said, f"The stream is {stream}, and the conversation has {said}."
