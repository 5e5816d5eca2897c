"""For monitoring systems and load balancers."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from django import db
from django.http import HttpResponse

from continuity.api.endpoints import EndpointView, serves
from continuity.conf import config
from continuity.errors import NotFound, Unavailable
from continuity.protocol.access import Access, Level
from continuity.protocol.operations import ReadStats
from continuity.protocol.routes import Effect, PublicRoute
from continuity.store.backend import StoreBackend
from continuity.store.monitoring.health import Ping

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
# In seconds. A probe gives up long before CALL_TIMEOUT, and its thread should too.
HEALTH_TIMEOUT = 5

METRICS = PublicRoute("metrics/", Effect.READ_ONLY, method="GET", name="metrics")
HEALTH = PublicRoute(
    "health/",
    Effect.READ_ONLY,
    method="GET",
    name="health",
    reply_field="status",
    refusals=[Unavailable],
    needs_login=False,
)


@dataclass(frozen=True)
class Metrics:
    """The stats of the whole store, as Prometheus gauges."""


@serves(Metrics, METRICS, str)
def metrics(view: EndpointView) -> HttpResponse:
    view.backend.access.require_for_every_identity(Level.MONITOR)
    if find_spec("prometheus_client") is None:
        raise NotFound("The server needs django-continuity[prometheus] for this route.")
    from continuity.api import gauges

    return HttpResponse(gauges.render(view.backend.run(ReadStats())), METRICS_TYPE)


@dataclass(frozen=True)
class Health:
    """Whether the database answers. This route needs no login."""


@serves(Health, HEALTH, Literal["ok"])
def health(view: EndpointView) -> str:
    timeout = min(HEALTH_TIMEOUT, config().longest_attempt)
    try:
        StoreBackend(access=Access(()), timeout=timeout).run(Ping())
    except (Unavailable, db.Error) as error:
        # Only the log has the cause, because the caller may be anybody.
        raise Unavailable("The database is not available.") from error
    return "ok"
