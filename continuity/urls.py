from importlib import import_module

from django.apps import apps
from django.urls import URLPattern, URLResolver, include, path, re_path

# Importing these modules registers the functions that serve special routes.
from continuity.api import inbox, leases, lists, monitoring, snapshots, streams  # noqa: F401
from continuity.api.base import UnknownRouteView
from continuity.api.endpoints import url_patterns
from continuity.api.mismatch import MismatchView
from continuity.protocol import wire
from continuity.protocol.routes import PrivateRoute, PublicRoute

if apps.is_installed("drf_spectacular"):
    import_module("continuity.api.openapi")

app_name = "continuity"

_private = url_patterns(PrivateRoute)
_v1: list[URLPattern | URLResolver] = [
    *url_patterns(PublicRoute),
    path(wire.PRIVATE, include(_private)),
    re_path(r"^private/(?P<version>[0-9]{1,9})/", MismatchView.as_view()),
    re_path(r"^(?:turns|waiting|langgraph)/", MismatchView.as_view()),
    re_path(r"", UnknownRouteView.as_view()),
]

urlpatterns = [path("v1/", include(_v1))]
