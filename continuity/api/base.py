"""What all views share. Of the host's DRF settings, only authentication and throttling apply."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from django.db import DatabaseError, DataError, connections, transaction
from django.http.request import HttpHeaders
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from continuity.api import reading
from continuity.api.access import access_of
from continuity.api.bodies import BoundedJSONParser
from continuity.api.failures import error_response
from continuity.api.rendering import Renderer
from continuity.db.dialects import is_supported
from continuity.db.routing import grants_alias
from continuity.db.transactions import Actor, Database
from continuity.errors import NotAuthenticated, NotFound
from continuity.protocol import request_ids, tracing
from continuity.protocol.access import Level
from continuity.store.backend import StoreBackend

# Drivers raise general errors for bad text, so only these words show the caller is at fault.
UNSTORABLE_TEXT = (
    "cannot contain NUL",  # psycopg 2
    "COERCIBLE) for operation",  # MariaDB, for a character outside the column's character set
    "impossible for parameter",  # MySQL, for the same
    "Cannot convert string",  # MySQL, for the same in a statement's text
)
# As Django's never_cache, which takes much longer to build it.
NEVER_CACHE = "max-age=0, no-cache, no-store, must-revalidate, private"
# Each header's key in META. `request.headers` would first copy all the others.
OUR_HEADERS = {
    name: HttpHeaders.to_wsgi_name(name) for name in (*tracing.HEADERS, request_ids.HEADER)
}


class AlwaysJSON(DefaultContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        return Renderer(), Renderer.media_type


def _is_unstorable_text(error: Exception) -> bool:
    """Drivers refuse to look up a name or a token that no column could hold."""
    return isinstance(error, DataError | UnicodeEncodeError) or any(
        words in str(error) for words in UNSTORABLE_TEXT
    )


def within_call_timeout(alias: str, query: Callable[[], None]) -> None:
    """A silent server would otherwise keep the thread, and SQLite's writers could starve it."""
    if is_supported(connections[alias]):
        Database(alias).poll(lambda transaction: query())
    else:
        query()


class StoreView(APIView):
    parser_classes: Sequence[type[BaseParser]] = [BoundedJSONParser]
    renderer_classes = [Renderer]
    content_negotiation_class = AlwaysJSON
    permission_classes = []
    versioning_class = None
    metadata_class = None

    backend: StoreBackend
    authenticated = False
    keeps_leases = False
    """See `Route.keeps_leases`."""

    @classmethod
    def as_view(cls, **initkwargs: Any) -> Any:
        view: Any = super().as_view(**initkwargs)
        # A reply must mean that its change is already committed.
        for alias in connections:
            view = transaction.non_atomic_requests(alias)(view)
        return view

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        within_call_timeout(grants_alias(), partial(super().initial, request, *args, **kwargs))
        reading.check_path_keys(request, kwargs)

    def perform_authentication(self, request: Request) -> None:
        try:
            super().perform_authentication(request)
        except (DatabaseError, ValueError) as error:
            if not _is_unstorable_text(error):
                raise
            raise NotAuthenticated("The credentials are not valid.") from None
        self.authenticated = getattr(request.user, "is_authenticated", False)

    def check_permissions(self, request: Request) -> None:
        access, meta = access_of(request), request._request.META
        headers = {name: meta.get(key) for name, key in OUR_HEADERS.items()}
        actor, trace = Actor.of_user(request.user), tracing.from_headers(headers)
        request_id = request_ids.from_header(headers[request_ids.HEADER])
        self.backend = StoreBackend(None, actor, access, trace=trace, request_id=request_id)

    def check_throttles(self, request: Request) -> None:
        if not (self.keeps_leases and self.backend.access.prefixes(Level.WRITE)):
            super().check_throttles(request)

    def handle_exception(self, exc: Exception) -> Response:
        if (response := error_response(exc, authenticated=self.authenticated)) is None:
            raise exc
        if response.status_code == NotAuthenticated.status:
            offers = (each.authenticate_header(self.request) for each in self.get_authenticators())
            if challenge := next(filter(None, offers), None):
                response["WWW-Authenticate"] = challenge
        return response

    def finalize_response(
        self, request: Request, response: Response, *args: Any, **kwargs: Any
    ) -> Any:
        # A cache, Django's or a proxy's, would give an agent an outdated snapshot.
        response["Cache-Control"] = NEVER_CACHE
        return super().finalize_response(request, response, *args, **kwargs)


class UnknownRouteView(StoreView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise NotFound("There is no such route. Every route ends with a slash.")
