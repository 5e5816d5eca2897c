"""What a worker asks for. Each request may be repeated."""

from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import commit_body, inbox_inputs, replies
from continuity.api.base import StoreView
from continuity.api.inbox import OnMessageView
from continuity.api.parsers import InboxJSONParser
from continuity.protocol import messages


class ClaimView(StoreView):
    parser_classes = [InboxJSONParser]

    def post(self, request: Request) -> Response:
        """Begin turns, each under a new lease. A repeat with the same holder gets the same ones."""
        claim = messages.Claim(**self.read_body(inbox_inputs.ClaimInput))
        return Response(replies.ClaimedSerializer.of(self.backend.run(claim)))


class StepView(OnMessageView):
    def get(self, request: Request, **key: str) -> Response:
        """Pass the fence check, and get a step's key and any result that it has recorded."""
        begin = messages.BeginStep(*self.key, **self.read_query(inbox_inputs.StepQuery))
        return Response(replies.StepSerializer.of(self.backend.run(begin)))

    def put(self, request: Request, **key: str) -> Response:
        """Record the body as a step's result, unless it has one."""
        asked, result = self.read_query(inbox_inputs.StepQuery), self.read_bytes("A step's result")
        record = messages.RecordStep(*self.key, result=result, **asked)
        return Response(replies.StepSerializer.of(self.backend.run(record)))


class TakeMoreView(OnMessageView):
    def post(self, request: Request, **key: str) -> Response:
        """Make the identity's further due messages part of the turn."""
        take = messages.TakeMore(*self.key, **self.read_body(inbox_inputs.TakeMoreInput))
        return Response(
            {"messages": list(map(replies.MessageSerializer.of, self.backend.run(take)))}
        )


class CommitView(OnMessageView):
    def post(self, request: Request, **key: str) -> Response:
        """Store all that a turn has done, end its messages, and release its lease."""
        self.refuse_early_unless_writer(self.key[0])
        self.backend.run(commit_body.read(request, *self.key))
        return Response(status=204)


class EndAttemptView(OnMessageView):
    def post(self, request: Request, **key: str) -> Response:
        """End an attempt without a commit. With a null error, it is not counted."""
        end = messages.EndAttempt(*self.key, **self.read_body(inbox_inputs.EndAttemptInput))
        return Response({"state": self.backend.run(end)})
