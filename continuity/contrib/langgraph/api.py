"""The saver's routes. continuity.urls includes them where this app is installed."""

from typing import Any, ClassVar

from django.apps import apps
from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from continuity.api import reading
from continuity.api.base import StoreView
from continuity.api.parsers import BatchJSONParser
from continuity.conf import config
from continuity.contrib.langgraph import operations, wire
from continuity.contrib.langgraph.operations import Change, SaverOperation
from continuity.protocol import validation
from continuity.protocol.access import Level

WITH_VALUES = operations.Put, operations.PutWrites, operations.ReviseRuns, operations.CopyIn


class OperationView(StoreView):
    operation: ClassVar[type[SaverOperation[Any]]]

    def post(self, request: Request) -> HttpResponse:
        parser, kind = BatchJSONParser(), self.operation
        limit = parser.largest_body
        if issubclass(kind, Change):
            self.backend.access.require_for_some_identity(Level.WRITE)
        if kind in WITH_VALUES:
            # A copy has a checkpoint and its writes.
            limit += config().max_snapshot_bytes * (2 if kind is operations.CopyIn else 1)
        body = reading.body(request, lambda size: validation.size_of("This body", size, limit))
        result = self.backend.run(wire.decode(kind, body, parser.parse_bytes))
        return HttpResponse(wire.encode(result), content_type="application/octet-stream")


VIEWS: list[type[OperationView]] = [
    type(f"{each.__name__}View", (OperationView,), {"operation": each, "__doc__": each.__doc__})
    for each in operations.ALL
]

urlpatterns = [
    path(f"langgraph/{route}/", view.as_view(), name=f"langgraph-{route}")
    for view in VIEWS
    for route in [view.operation.route]
]

if apps.is_installed("drf_spectacular"):
    from continuity.api.openapi.operations import OPERATIONS, adapter_call

    for view in VIEWS:
        name = f"langgraph_{view.operation.route.replace('-', '_')}"
        OPERATIONS[view] = {"post": adapter_call(name, writes=issubclass(view.operation, Change))}
