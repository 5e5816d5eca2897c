"""A saver on a client, as a contender in the comparison's trials."""

from dataclasses import dataclass
from pathlib import Path

from continuity.client import ContinuityClient
from continuity.contrib.langgraph import ContinuitySaver
from examples.comparison.langgraph import head_in, run


@dataclass(frozen=True)
class OverHttp:
    database: Path
    url: str
    api_token: str
    name = "ContinuitySaver over HTTP"

    def take_turn(self, conversation, question, model, terms):
        with ContinuityClient(self.url, self.api_token) as client:
            saver = ContinuitySaver(backend=client)
            with saver.hold(conversation, ttl=terms.ttl, wait=terms.wait):
                run(saver, conversation, question, model)

    def head(self, conversation):
        with ContinuityClient(self.url, self.api_token) as client:
            return head_in(ContinuitySaver(backend=client), conversation)
