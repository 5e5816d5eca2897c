"""For monitoring systems and load balancers."""

from importlib.util import find_spec
from typing import Any

from django import db
from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response

from continuity.api import inbox_inputs, replies
from continuity.api.base import StoreView
from continuity.api.inputs import Input
from continuity.conf import config
from continuity.errors import NotFound, Unavailable
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import ReadStats
from continuity.store.backend import StoreBackend
from continuity.store.monitoring.health import Ping

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# In seconds. A probe gives up long before CALL_TIMEOUT, and its thread should too.
HEALTH_TIMEOUT = 5


class StatsQuery(Input):
    prefix = inbox_inputs.PrefixField(required=False)


class StatsView(StoreView):
    def get(self, request: Request) -> Response:
        """Count the identities that you may monitor, with their leases and messages."""
        stats = self.backend.run(ReadStats(**self.read_query(StatsQuery)))
        return Response(replies.StatsSerializer.of(stats))


class MetricsView(StoreView):
    def get(self, request: Request) -> HttpResponse:
        """The stats of the whole store, as Prometheus gauges."""
        self.backend.access.require_for_every_identity(Level.MONITOR)
        if find_spec("prometheus_client") is None:
            raise NotFound("The server needs django-continuity[prometheus] for this route.")
        from continuity.api import gauges

        return HttpResponse(gauges.render(self.backend.run(ReadStats())), METRICS_TYPE)


class HealthView(StoreView):
    authentication_classes = []

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """It needs no login, and is not throttled."""

    def get(self, request: Request) -> Response:
        """Whether the database answers. It needs no login."""
        timeout = min(HEALTH_TIMEOUT, config().longest_attempt)
        try:
            StoreBackend(access=Access(()), timeout=timeout).run(Ping())
        except (Unavailable, db.Error) as error:
            # Only the log has the cause, because the caller may be anybody.
            raise Unavailable("The database is not available.") from error
        return Response({"status": "ok"})
