from collections.abc import Iterable
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inputs, replies
from continuity.api.base import StoreView
from continuity.api.lists import ListView
from continuity.protocol import operations
from continuity.store import listing


class LeaseListView(ListView):
    """List the standing leases."""

    listing = listing.LEASES
    item_serializer = replies.LeaseSerializer


class AcquireView(StoreView):
    """Take each identity that no other holder has a live lease on, raising its fence."""

    takes_batch = True

    def post(self, request: Request) -> Response:
        asked = operations.Acquire(**self.read_body(inputs.AcquireInput))
        granted, held = replies.AcquiredSerializer, replies.BusySerializer
        results = {
            identity: (granted if result else held).of(result)
            for identity, result in self.backend.run(asked).items()
        }
        return Response({"results": _or_skipped(results, asked.identities)})


class RenewView(StoreView):
    """Extend each lease that still stands, even an expired one."""

    keeps_leases = True
    takes_batch = True

    def post(self, request: Request) -> Response:
        asked = operations.Renew(**self.read_body(inputs.RenewInput))
        results = {
            identity: replies.GrantSerializer.of(grant) if grant else {"status": "lost"}
            for identity, grant in self.backend.run(asked).items()
        }
        return Response({"results": _or_skipped(results, asked.tokens)})


class ReleaseView(StoreView):
    """End each lease that still stands."""

    keeps_leases = True
    takes_batch = True

    def post(self, request: Request) -> Response:
        self.backend.run(operations.Release(**self.read_body(inputs.ReleaseInput)))
        return Response(status=204)


class RevokeView(StoreView):
    """Shut out the holder of a token, if its lease still stands."""

    def post(self, request: Request) -> Response:
        asked = operations.Revoke(**self.read_body(inputs.RevokeInput))
        return Response({"revoked": self.backend.run(asked)})


class FencingView(StoreView):
    """The highest fence in the store, or its floor."""

    def get(self, request: Request) -> Response:
        return Response({"max_fencing_token": self.backend.run(operations.HighestFence())})


def _or_skipped(results: dict[str, Any], identities: Iterable[str]) -> dict[str, Any]:
    return {identity: results.get(identity, {"status": "skipped"}) for identity in identities}
