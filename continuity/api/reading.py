"""Gets the query and the body out of a request, exactly as they were sent or not at all."""

from collections.abc import Mapping
from urllib.parse import unquote

from django.conf import settings
from rest_framework.request import Request

from continuity.errors import LengthRequired
from continuity.protocol import validation


def query(request: Request) -> dict[str, str]:
    # Django would decode the query with the charset of the body's Content-Type.
    if (request._request.encoding or settings.DEFAULT_CHARSET) != "utf-8":
        request._request.encoding = "utf-8"
    parameters = {}
    for name, (value, *repeats) in request.query_params.lists():
        if repeats:
            raise validation.invalid(name, "must be given only once")
        # Django replaces bytes that are not UTF-8, which would make different keys the same.
        if "\ufffd" in value and not _is_utf8(request.META["QUERY_STRING"]):
            raise validation.invalid(name, "must be valid UTF-8")
        parameters[name] = value
    return parameters


def check_path_keys(request: Request, keys: Mapping[str, str]) -> None:
    """Django repairs a path that is not UTF-8, so this checks the server's raw copy."""
    asgi_path = getattr(request, "scope", {}).get("raw_path")
    wsgi_target = request.META.get("RAW_URI") or request.META.get("REQUEST_URI", "")
    for name in keys:
        if not _is_utf8(asgi_path or wsgi_target.partition("?")[0]):
            raise validation.invalid(name, "must be valid UTF-8")


def _is_utf8(percent_encoded: str | bytes) -> bool:
    try:
        unquote(percent_encoded, errors="strict")
    except UnicodeDecodeError:
        return False
    return True


def declared_length(request: Request) -> int:
    """Under WSGI, a body of unknown length would look empty."""
    declared = str(request.META.get("CONTENT_LENGTH", ""))
    if not declared or "HTTP_TRANSFER_ENCODING" in request.META:
        raise LengthRequired("Send the body with a Content-Length, not in chunks.")
    return validation.number(validation.integer_or_text(declared), "Content-Length")


def body(request: Request, what: str, limit: int) -> bytes:
    """Reads the stream, so that Django's upload limit does not apply."""
    length = declared_length(request)
    validation.size_of(what, length, limit)
    try:
        data = request._request.read(length)
    except OSError:
        raise validation.invalid("body", "could not be read to its end") from None
    if len(data) != length:
        raise validation.invalid("body", f"has {len(data)} bytes of the {length} declared")
    return data
