"""Serves a route: reads its request, runs its operation, and renders the result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any, ClassVar

from django.http import HttpResponse, HttpResponseBase
from django.urls import URLPattern, re_path
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from continuity.api import bodies, long_polls, reading, rendering
from continuity.api.base import StoreView
from continuity.conf import config
from continuity.protocol import codec, validation
from continuity.protocol.codec import Field
from continuity.protocol.routes import PATH_KEY, PrivateRoute, PublicRoute, Route
from continuity.store.dispatch import perform

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}

Serve = Callable[["EndpointView"], Any]


@dataclass(frozen=True)
class Endpoint:
    route: Route
    arguments: Any
    """The dataclass whose fields the request has, which is usually the operation."""
    result: Any
    """The type of the reply."""
    serve: Serve
    """Returns the result, or a whole response."""
    mixins: tuple[type[StoreView], ...] = ()
    """Further bases for the view of the route's path."""

    @property
    def fields(self) -> Sequence[Field]:
        return codec.request_fields(self.arguments, self.route)


class EndpointView(StoreView):
    # Each path has a subclass, which url_patterns() makes.

    endpoints: ClassVar[Mapping[str, Endpoint]]
    """By method."""
    needs_login: ClassVar[bool]

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Authenticates and throttles."""
        if self.needs_login:
            super().initial(request, *args, **kwargs)

    @property
    def endpoint(self) -> Endpoint:
        method = str(self.request.method)
        return self.endpoints["GET" if method == "HEAD" else method]

    def max_items(self) -> int:
        return max(each.route.max_items(config()) for each in self.endpoints.values())

    def respond(self, request: Request, **keys: str) -> HttpResponseBase:
        route, result = self.endpoint.route, self.endpoint.serve(self)
        if isinstance(result, HttpResponseBase):
            return result
        if self.endpoint.result is NoneType:
            return Response(status=204)
        if not isinstance(route, PublicRoute):
            return HttpResponse(codec.pack(result), codec.MSGPACK)
        reply = rendering.as_json(result, self.endpoint.result)
        return Response({route.reply_field: reply} if route.reply_field else reply)

    def read_arguments(self) -> dict[str, Any]:
        """The validated keyword arguments for the endpoint's operation."""
        kind, fields = self.endpoint.arguments, self.endpoint.fields
        values: dict[str, Any] = {}
        for field in (each for each in fields if each.name in self.kwargs):
            values |= codec.read_fields([field], _parse_text([field], self.kwargs))
        # The backend would refuse too, but only after the body has been read and validated.
        if hasattr(kind, "level"):
            if "identity" in self.kwargs:
                self.backend.access.require(kind.level, [values["identity"]])
            elif isinstance(self.endpoint.route, PrivateRoute):
                self.backend.access.require_for_some_identity(kind.level)
        if rest := [each for each in fields if each.name not in self.kwargs]:
            values |= codec.read_fields(rest, self._query_or_body(rest), config().max_batch)
        for whole in {each.within for each in fields if each.within}:
            parts = {each.name: values.pop(each.name) for each in fields if each.within is whole}
            values[whole.attribute] = whole.kind(**parts)
        return values

    def _query_or_body(self, fields: Iterable[Field]) -> Mapping[str, Any]:
        route = self.endpoint.route
        if isinstance(route, PrivateRoute):
            given = bodies.read_msgpack(self.request, self.max_items(), route.max_bytes(config()))
        elif isinstance(route, PublicRoute) and route.has_query:
            given = _parse_text(fields, reading.query(self.request))
        else:
            reading.declared_length(self.request)
            given = self.request.data
        if not isinstance(given, dict):
            raise validation.invalid("body", f"must be {_an_object(route)}")
        return given


def _an_object(route: Route) -> str:
    return "a msgpack map" if isinstance(route, PrivateRoute) else "a JSON object"


def _parse_text(fields: Iterable[Field], given: Mapping[str, str]) -> dict[str, Any]:
    """Text that is no number or boolean stays text, for the field's rule to refuse."""

    def parse(kind: object, text: str) -> object:
        if kind is bool:
            return BOOLEANS.get(text.lower(), text)
        return validation.integer_or_text(text) if kind is int else text

    return {each.name: parse(each.kind, given[each.name]) for each in fields if each.name in given}


def run(view: EndpointView) -> Any:
    """Serves an operation, unless `@serves` has registered a function for its route."""
    route, asked = view.endpoint.route, view.endpoint.arguments(**view.read_arguments())
    if isinstance(route, PrivateRoute) and route.is_long_poll:
        with long_polls.room_for(view.request._request) as may_wait:
            return view.backend.run(asked if may_wait else replace(asked, wait_ms=0))
    return view.backend.run(asked)


_CUSTOM: dict[Route, Endpoint] = {}


def serves(
    arguments: Any,
    route: Route | None = None,
    result: Any = None,
    mixins: tuple[type[StoreView], ...] = (),
) -> Callable[[Serve], Serve]:
    """Decorates a function that takes the place of `run`.

    The route and the result's type are by default those that the operation declares.
    """

    def register(serve: Serve) -> Serve:
        served, reply = route or arguments.route, result or codec.result_type(arguments)
        _CUSTOM[served] = Endpoint(served, arguments, reply, serve, mixins)
        return serve

    return register


def all_endpoints() -> list[Endpoint]:
    """An operation is served if it has a route and a handler, so an adapter's only if installed."""
    declared = {
        route: Endpoint(route, kind, codec.result_type(kind), run)
        for kind in list(perform.registry)
        if (route := getattr(kind, "route", None))
    }
    return list((declared | _CUSTOM).values())


def url_patterns(kind: type[Route]) -> list[URLPattern]:
    """For the public routes or for the private ones."""
    by_path: dict[str, list[Endpoint]] = {}
    for each in all_endpoints():
        if isinstance(each.route, kind):
            by_path.setdefault(each.route.path, []).append(each)
    # Longer paths come first, because a key can match several segments.
    paths = sorted(by_path, key=lambda path: (-path.count("/"), path))
    return [_url_pattern(by_path[path]) for path in paths]


def _url_pattern(endpoints: Sequence[Endpoint]) -> URLPattern:
    """For endpoints that share a path."""
    routes = [each.route for each in endpoints]
    attributes = {
        **{route.method.lower(): EndpointView.respond for route in routes},
        "endpoints": {each.route.method: each for each in endpoints},
        "keeps_leases": all(route.keeps_leases for route in routes),
        "needs_login": any(route.needs_login for route in routes),
    }
    if not attributes["needs_login"]:
        attributes["authentication_classes"] = []
    if not isinstance(route := routes[0], PublicRoute):
        attributes["schema"] = None
    bases = *(mixin for each in endpoints for mixin in each.mixins), EndpointView
    view: type[APIView] = type("EndpointView", bases, attributes)
    # A lone key matches any text, so that a bad key is refused by name instead of with a 404.
    text = r"[\s\S]*" if len(route.keys) == 1 else "[^/]*"
    pattern = PATH_KEY.sub(lambda key: f"(?P<{key[1]}>{text})", route.path)
    return re_path(rf"^{pattern}\Z", view.as_view(), name=getattr(route, "name", None))
