from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inputs, long_polls
from continuity.api.base import StoreView
from continuity.api.parsers import LookJSONParser
from continuity.protocol import operations
from continuity.waking.polls import PollRequest


class WaitingView(StoreView):
    keeps_leases = True


class JoinView(WaitingView):
    """Take a place in the line for an identity, or show that its waiter is still alive."""

    def post(self, request: Request) -> Response:
        asked = operations.JoinLine(**self.read_body(inputs.JoinInput))
        return Response({"ticket": self.backend.run(asked)})


class LeaveView(WaitingView):
    """Give up a place in line."""

    def post(self, request: Request) -> Response:
        self.backend.run(operations.LeaveLine(**self.read_body(inputs.LeaveInput)))
        return Response(status=204)


class RollCallView(WaitingView):
    """Answer for a waiter in a stalled line, and pass over the silent ones at its front."""

    def post(self, request: Request) -> Response:
        asked = operations.RollCall(**self.read_body(inputs.RollCallInput))
        return Response({"in_line": self.backend.run(asked)})


class LookView(WaitingView):
    """Wait for a ticket's turn or for a new version. It changes nothing, and may end early."""

    parser_classes = [LookJSONParser]

    def post(self, request: Request) -> Response:
        asked = self.read_body(inputs.LookInput)
        wait_ms = asked.pop("wait_ms", None) or 0
        with long_polls.room_for(request._request) as may_wait:
            sight = self.backend.run(
                operations.Poll(PollRequest(**asked), wait_ms if may_wait else 0)
            )
        lines = {identity: vars(line) for identity, line in sight.lines.items()}
        reply = {name: getattr(sight, name) for name in ("versions", "waited", "endings", "work")}
        return Response({**reply, "lines": lines, "forbidden": sorted(sight.forbidden)})
