"""Describes each public route from its declaration. Defining an extension registers it."""

from collections.abc import Iterator
from types import NoneType
from typing import Any, get_args, get_origin

from drf_spectacular.extensions import OpenApiSerializerFieldExtension, OpenApiViewExtension
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view

from continuity import errors
from continuity.api import event_stream, monitoring, streams
from continuity.api.endpoints import Endpoint, EndpointView
from continuity.api.lists import Pagination
from continuity.api.openapi import examples, shapes
from continuity.protocol import request_ids, wire
from continuity.protocol.codec import fields_of
from continuity.protocol.operations import Page
from continuity.protocol.routes import PublicRoute
from continuity.types import Snapshot, SnapshotInfo

BYTES = "application/octet-stream"
ALWAYS = [
    errors.InvalidRequest,
    errors.NotAuthenticated,
    errors.Forbidden,
    errors.NotFound,
    errors.Throttled,
    errors.QueryFailed,
    errors.Unavailable,
]
REQUEST_ID = OpenApiParameter(
    request_ids.HEADER,
    {"type": "string", "pattern": f"^{request_ids.PATTERN}$"},
    OpenApiParameter.HEADER,
    description="A UUIDv7 that a request shares with its retries, so that none undoes a delete.",
)
PAGING = [
    OpenApiParameter("cursor", str, description="Follow `next` instead of building this."),
    OpenApiParameter(
        "page_size",
        {"type": "integer", "minimum": 1, "default": Pagination.page_size},
        description="More than 1,000 counts as 1,000.",
    ),
]
LAST_EVENT_ID = OpenApiParameter(
    streams.LAST_EVENT_ID,
    streams.CURSOR_SCHEMA,
    OpenApiParameter.HEADER,
    description="As `after`, which it overrides. EventSource sends it when it reconnects.",
)
INFO_HEADERS = [
    OpenApiParameter(wire.header_for(field.name), str, OpenApiParameter.HEADER, response=[200])
    for field in fields_of(SnapshotInfo)
]


class SchemaFieldExtension(OpenApiSerializerFieldExtension):
    target_class = shapes.SchemaField

    def map_serializer_field(self, auto_schema: Any, direction: Any) -> Any:
        return dict(self.target.json_schema)


class EndpointViewExtension(OpenApiViewExtension):
    target_class = EndpointView
    match_subclasses = True

    def view_replacement(self) -> Any:
        described = {
            method.lower(): _describe(endpoint, endpoint.route)
            for method, endpoint in self.target.endpoints.items()
        }
        return extend_schema_view(**described)(type(self.target.__name__, (self.target,), {}))


def _describe(endpoint: Endpoint, route: PublicRoute) -> Any:
    request, refusals = _request(endpoint, route), list(route.refusals)
    if request is not None:
        refusals += [errors.LengthRequired, errors.TooLarge]
        refusals += [] if route.has_raw_body else [errors.UnsupportedMediaType]
    if route.needs_login:
        refusals = ALWAYS + refusals
    title = route.name.title().replace("_", "")
    return extend_schema(
        operation_id=f"continuity_{route.name}",
        description=route.description or endpoint.arguments.__doc__,
        tags=["continuity"],
        request=request,
        parameters=list(_parameters(endpoint, route)),
        responses=_success(endpoint, route) | shapes.error_replies(title, refusals),
    )


def _request(endpoint: Endpoint, route: PublicRoute) -> Any:
    if route.has_raw_body:
        return {BYTES: OpenApiTypes.BINARY}
    in_body = [field for field in endpoint.fields if field.name not in route.keys]
    if route.has_query or not in_body:
        return None
    name = f"{shapes.name_of(endpoint.arguments)}Input"
    return shapes.shape(name, **shapes.serializer_fields(in_body))


def _parameters(endpoint: Endpoint, route: PublicRoute) -> Iterator[OpenApiParameter]:
    for field in endpoint.fields:
        schema, example = shapes.field_schema(field), examples.of(field)
        if field.name in route.keys:
            yield OpenApiParameter(field.name, schema | example, OpenApiParameter.PATH)
        elif route.has_query:
            # Swagger UI would fill in an optional parameter that has an example.
            schema |= example if field.is_required else {}
            text = schema.pop("description", "")
            yield OpenApiParameter(field.name, schema, required=field.is_required, description=text)
    if errors.StaleRequest in route.refusals:
        yield REQUEST_ID
    if route is streams.STREAM:
        yield LAST_EVENT_ID
    if get_origin(endpoint.result) is Page:
        yield from PAGING
    if endpoint.result is Snapshot:
        yield from INFO_HEADERS


def _success(endpoint: Endpoint, route: PublicRoute) -> dict[Any, Any]:
    kind = endpoint.result
    if kind is NoneType:
        return {204: None}
    if kind is Snapshot:
        return {(200, BYTES): OpenApiTypes.BINARY}
    if route is monitoring.METRICS:
        return {(200, monitoring.METRICS_TYPE): OpenApiTypes.STR}
    if route is streams.STREAM:
        return {(200, event_stream.MEDIA_TYPE): OpenApiTypes.STR, 204: None}
    if get_origin(kind) is Page:
        return {200: shapes.page_of(*get_args(kind))}
    if route.reply_field is None:
        return {200: shapes.serializer_for(kind)}
    field = shapes.RESULTS_BY_IDENTITY.get(endpoint.arguments) or shapes.serializer_field(kind)
    name = f"{shapes.name_of(endpoint.arguments)}Reply"
    return {200: shapes.shape(name, **{route.reply_field: field})}
