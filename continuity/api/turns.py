"""What a worker asks for. Each request may be repeated."""

from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import commit_body, inbox_inputs, reading, replies
from continuity.api.base import StoreView
from continuity.api.inbox import OnMessageView
from continuity.api.parsers import InboxJSONParser
from continuity.conf import config
from continuity.protocol import messages, validation


class InTurnView(OnMessageView):
    keeps_leases = True


class ClaimView(StoreView):
    keeps_leases = True
    parser_classes = [InboxJSONParser]

    def post(self, request: Request) -> Response:
        """Begin turns, each under a new lease. A repeat with the same holder gets the same ones."""
        claim = messages.Claim(**self.read_body(inbox_inputs.ClaimInput))
        return Response(replies.ClaimedSerializer.of(self.backend.run(claim)))


class StepView(InTurnView):
    def get(self, request: Request, **key: str) -> Response:
        """Pass the fence check, and get a step's key and any result that it has recorded."""
        begin = messages.BeginStep(*self.key, **self.read_query(inbox_inputs.StepQuery))
        return Response(replies.StepSerializer.of(self.backend.run(begin)))

    def put(self, request: Request, **key: str) -> Response:
        """Record a step's result, unless it has one. The body is its journal, then the result."""

        def check_size(size: int) -> None:
            validation.size_of("A step's journal", journal_size, config().largest_journal)
            validation.size_of("A step's result", size - journal_size, config().max_message_bytes)

        asked = self.read_query(inbox_inputs.RecordStepQuery)
        self.refuse_early(self.key[0])
        journal_size = asked.pop("journal_size", 0)
        if len(body := reading.body(request, check_size)) < journal_size:
            raise validation.invalid("journal_size", "is more than the body has")
        result, journal = body[journal_size:], body[:journal_size] or None
        record = messages.RecordStep(*self.key, result=result, journal=journal, **asked)
        return Response(replies.StepSerializer.of(self.backend.run(record)))

    def delete(self, request: Request, **key: str) -> Response:
        """Delete a step's record, if its result has that revision."""
        asked = self.read_query(inbox_inputs.ForgetStepQuery)
        self.backend.run(messages.ForgetStep(*self.key, **asked))
        return Response(status=204)


class TakeMoreView(InTurnView):
    def post(self, request: Request, **key: str) -> Response:
        """Make the identity's further due messages part of the turn."""
        take = messages.TakeMore(*self.key, **self.read_body(inbox_inputs.TakeMoreInput))
        return Response(
            {"messages": list(map(replies.MessageSerializer.of, self.backend.run(take)))}
        )


class CommitView(InTurnView):
    def post(self, request: Request, **key: str) -> Response:
        """Store all that a turn has done, end its messages, and release its lease."""
        self.refuse_early(self.key[0])
        self.backend.run(commit_body.read(request, *self.key))
        return Response(status=204)


class EndAttemptView(InTurnView):
    parser_classes = [InboxJSONParser]

    def post(self, request: Request, **key: str) -> Response:
        """End an attempt without a commit. With a null error, it is not counted."""
        end = messages.EndAttempt(*self.key, **self.read_body(inbox_inputs.EndAttemptInput))
        return Response({"state": self.backend.run(end)})
