from importlib import import_module

from django.apps import apps
from django.urls import include, path, re_path

from continuity.api import (
    endpoints,
    events,
    history,
    inbox,
    leases,
    monitoring,
    records,
    snapshots,
)
from continuity.api.base import UnknownRouteView
from continuity.api.mismatch import MismatchView
from continuity.protocol import wire

if apps.is_installed("drf_spectacular"):
    import_module("continuity.api.openapi")

app_name = "continuity"

# Keys match any text here, so that a bad one is refused by name instead of missing its route.
_SESSION = r"^snapshots/(?P<session_id>[\s\S]*)/"
_MESSAGE = r"(?P<identity>[^/]*)/(?P<message_id>[^/]*)/"
_private = list(endpoints.url_patterns(endpoints.all_endpoints()))
_v1 = [
    path("leases/", leases.LeaseListView.as_view(), name="leases"),
    path("leases/acquire/", leases.AcquireView.as_view(), name="acquire"),
    path("leases/renew/", leases.RenewView.as_view(), name="renew"),
    path("leases/release/", leases.ReleaseView.as_view(), name="release"),
    path("leases/revoke/", leases.RevokeView.as_view(), name="revoke"),
    path("fencing/", leases.FencingView.as_view(), name="fencing"),
    path("resolve/", records.ResolveView.as_view(), name="resolve"),
    path("records/", records.RecordListView.as_view(), name="records"),
    re_path(r"^records/(?P<identity>[\s\S]*)/\Z", records.RecordView.as_view(), name="record"),
    re_path(r"^current/(?P<identity>[\s\S]*)/\Z", snapshots.CurrentView.as_view(), name="current"),
    path("erase/", records.EraseView.as_view(), name="erase"),
    path("snapshots/", snapshots.SnapshotListView.as_view(), name="snapshots"),
    re_path(rf"{_SESSION}history/\Z", history.HistoryView.as_view(), name="history"),
    re_path(rf"{_SESSION}history/(?P<entry>[^/]*)/\Z", history.EntryView.as_view(), name="entry"),
    re_path(rf"{_SESSION}\Z", snapshots.SnapshotView.as_view(), name="snapshot"),
    path("events/", events.EventListView.as_view(), name="events"),
    path("inbox/", inbox.MessageListView.as_view(), name="messages"),
    re_path(rf"^inbox/{_MESSAGE}\Z", inbox.MessageView.as_view(), name="message"),
    re_path(rf"^inbox/{_MESSAGE}retry/\Z", inbox.RetryView.as_view(), name="retry"),
    path("stats/", monitoring.StatsView.as_view(), name="stats"),
    path("metrics/", monitoring.MetricsView.as_view(), name="metrics"),
    path("health/", monitoring.HealthView.as_view(), name="health"),
    path(wire.PRIVATE, include(_private)),
    re_path(r"^private/(?P<version>[0-9]{1,9})/", MismatchView.as_view()),
    re_path(r"^(?:turns|waiting|langgraph)/", MismatchView.as_view()),
    re_path(r"", UnknownRouteView.as_view()),
]

urlpatterns = [path("v1/", include(_v1))]
