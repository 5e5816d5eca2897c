from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inputs, replies
from continuity.api.access import Level
from continuity.api.base import StoreView
from continuity.api.lists import ListView
from continuity.api.parsers import BatchJSONParser
from continuity.store import listing


class LeaseListView(ListView):
    """List the standing leases."""

    listing = listing.LEASES
    item_serializer = replies.LeaseSerializer


class AcquireView(StoreView):
    """Take each identity that no other holder has a live lease on, raising its fence."""

    parser_classes = [BatchJSONParser]

    def post(self, request: Request) -> Response:
        asked = self.read_body(inputs.AcquireInput)
        self.access.require(Level.WRITE, asked["identities"])
        granted, held = replies.GrantSerializer, replies.BusySerializer
        results = {
            identity: (granted if result else held).of(result)
            for identity, result in self.store._acquire_checked(**asked).items()
        }
        return Response({"results": _or_skipped(results, asked["identities"])})


class RenewView(StoreView):
    """Extend each lease that still stands, even an expired one."""

    parser_classes = [BatchJSONParser]

    def post(self, request: Request) -> Response:
        asked = self.read_body(inputs.RenewInput)
        self.access.require(Level.WRITE, _identities(asked), name_all=True)
        results = {
            identity: replies.GrantSerializer.of(grant) if grant else {"status": "lost"}
            for identity, grant in self.store.renew_leases(**asked).items()
        }
        return Response({"results": _or_skipped(results, _identities(asked))})


class ReleaseView(StoreView):
    """End each lease that still stands."""

    parser_classes = [BatchJSONParser]

    def post(self, request: Request) -> Response:
        asked = self.read_body(inputs.ReleaseInput)
        self.access.require(Level.WRITE, _identities(asked))
        self.store.release_leases(**asked)
        return Response(status=204)


class RevokeView(StoreView):
    """Shut out the holder of a token, if its lease still stands."""

    def post(self, request: Request) -> Response:
        asked = self.read_body(inputs.RevokeInput)
        identity, holder = asked["identity"], asked.get("holder")
        # A writer can shut a holder out anyway, by acquiring under its name.
        self.access.require(Level.WRITE if holder else Level.OPERATE, [identity])
        return Response({"revoked": self.store._revoke(identity, asked["fencing_token"], holder)})


class FencingView(StoreView):
    """The highest fence in the store, or its floor."""

    def get(self, request: Request) -> Response:
        self.access.require_for_every_identity(Level.READ)
        return Response({"max_fencing_token": self.store.max_fencing_token()})


def _identities(asked: dict[str, Any]) -> list[str]:
    return list(dict.fromkeys(grant["identity"] for grant in asked["grants"]))


def _or_skipped(results: dict[str, Any], identities: list[str]) -> dict[str, Any]:
    return {identity: results.get(identity, {"status": "skipped"}) for identity in identities}
