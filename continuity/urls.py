from importlib import import_module

from django.apps import apps
from django.urls import include, path, re_path

from continuity.api import events, history, leases, records, snapshots, waiting
from continuity.api.base import UnknownRouteView

if apps.is_installed("drf_spectacular"):
    import_module("continuity.api.openapi")

app_name = "continuity"

# Keys match any text here, so that a bad one is refused by name instead of missing its route.
_SESSION = r"^snapshots/(?P<session_id>[\s\S]*)/"
_v1 = [
    path("leases/", leases.LeaseListView.as_view(), name="leases"),
    path("leases/acquire/", leases.AcquireView.as_view(), name="acquire"),
    path("leases/renew/", leases.RenewView.as_view(), name="renew"),
    path("leases/release/", leases.ReleaseView.as_view(), name="release"),
    path("leases/revoke/", leases.RevokeView.as_view(), name="revoke"),
    path("waiting/join/", waiting.JoinView.as_view(), name="join"),
    path("waiting/leave/", waiting.LeaveView.as_view(), name="leave"),
    path("waiting/roll-call/", waiting.RollCallView.as_view(), name="roll-call"),
    path("waiting/look/", waiting.LookView.as_view(), name="look"),
    path("fencing/", leases.FencingView.as_view(), name="fencing"),
    path("resolve/", records.ResolveView.as_view(), name="resolve"),
    path("records/", records.RecordListView.as_view(), name="records"),
    re_path(r"^records/(?P<identity>[\s\S]*)/\Z", records.RecordView.as_view(), name="record"),
    re_path(r"^current/(?P<identity>[\s\S]*)/\Z", snapshots.CurrentView.as_view(), name="current"),
    path("snapshots/", snapshots.SnapshotListView.as_view(), name="snapshots"),
    re_path(rf"{_SESSION}history/\Z", history.HistoryView.as_view(), name="history"),
    re_path(rf"{_SESSION}history/(?P<entry>[^/]*)/\Z", history.EntryView.as_view(), name="entry"),
    re_path(rf"{_SESSION}\Z", snapshots.SnapshotView.as_view(), name="snapshot"),
    path("events/", events.EventListView.as_view(), name="events"),
    re_path(r"", UnknownRouteView.as_view()),
]

urlpatterns = [path("v1/", include(_v1))]
