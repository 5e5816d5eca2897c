"""The manual's streaming handlers. Each token and each chunk of the tool is a point too."""

from tests.contrib.killing import log
from tests.contrib.streaming.chats import CHATS
from tests.contrib.streaming.talker import Talker, check_stream_agrees, streamed


class Streaming:
    questions = "a", "b"

    def __init__(self, backend, framework):
        async def reach(point):
            # Twice if it comes only once, because a write in another thread may take its number.
            for _ in range(1 if point == "model" else 2):
                log.point(point)

        (talker := Talker()).reach = reach
        self._chat = CHATS[framework](backend, talker)
        self.inbox = self._chat.inbox

    def ask(self, name, text):
        self._message = self.inbox.send(self._chat.identity(name), text.encode())
        return self._message

    def check(self, name, result):
        conversation = self._chat.conversation(name)
        assert len(conversation) == 10, conversation
        check_stream_agrees(streamed(self.inbox, self._message), conversation)

    def check_coverage(self, logs):
        last_points = {each["point"] for run in logs for each in run if each["kind"] == "fatal"}
        assert last_points >= {"model", "step", "tool", "write"}, last_points
