"""The pooled connections to one server, and what is sent with every request."""

import logging
import queue
import re
import ssl
from collections.abc import Mapping
from contextvars import ContextVar
from io import BytesIO
from os import PathLike
from typing import Any, cast
from weakref import WeakSet

import urllib3
from urllib3.connection import port_by_scheme
from urllib3.exceptions import ClosedPoolError, LocationParseError

from continuity.concurrency.per_process import PerProcess, let_go_of
from continuity.protocol import request_ids, tracing
from continuity.protocol.validation import invalid

KEPT_OPEN = 32
BLOCK_SIZE = 64 * 1024

_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[ -~]+")

# A forked child keeps its parent's pools here: collecting a pool takes a lock that may be held.
_inherited: list[urllib3.HTTPConnectionPool] = []

# This logger quotes a malformed reply, in which a peer may have echoed the token.
_in_our_request = ContextVar("in_our_request", default=False)
logging.getLogger("urllib3.connection").addFilter(lambda record: not _in_our_request.get())


class _IdleConnections:
    """In place of urllib3's queue, whose locks an interrupted request could leave taken."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._idle: list[object] = []

    def get(self, block: bool = False, timeout: float | None = None) -> object:
        try:
            return self._idle.pop()
        except IndexError:
            raise queue.Empty from None

    def put(self, connection: object, block: bool = False) -> None:
        if connection is None:
            return
        if self.qsize() >= self._size:
            raise queue.Full
        self._idle.append(connection)

    def qsize(self) -> int:
        return len(self._idle)


class _HTTPPool(urllib3.HTTPConnectionPool):
    QueueCls: Any = _IdleConnections


class _HTTPSPool(urllib3.HTTPSConnectionPool):
    QueueCls: Any = _IdleConnections


class Connections(PerProcess):
    def __init__(
        self,
        url: str,
        api_token: str | None,
        headers: Mapping[str, str],
        ca_file: str | PathLike[str] | None,
    ) -> None:
        self.url = _base_url(url)
        self._headers = _headers(api_token, headers)
        self._tls = {"ssl_context": _trusting(ca_file)} if ca_file else {}
        if ca_file and self.url.scheme != "https":
            raise invalid("ca_file", "needs an https URL")
        super().__init__()

    def _start_afresh(self) -> None:
        self._opened: WeakSet[Any] = WeakSet()
        self._pool = self._new_pool()

    def _leave_parent(self) -> None:
        _inherited.append(self._pool)
        for connection in self._opened:
            let_go_of(connection.sock)
        super()._leave_parent()

    def _new_pool(self) -> urllib3.HTTPConnectionPool:
        new: Any = _HTTPSPool if self.url.scheme == "https" else _HTTPPool
        port = self.url.port or port_by_scheme[str(self.url.scheme)]
        pool = new(self.url.host, port, maxsize=KEPT_OPEN, blocksize=BLOCK_SIZE, **self._tls)
        kind, opened = pool.ConnectionCls, self._opened

        def remembered(**options: object) -> object:
            opened.add(connection := kind(**options))
            return connection

        pool.ConnectionCls = remembered
        return cast(urllib3.HTTPConnectionPool, pool)

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None,
        media_type: str,
        timeout: urllib3.Timeout,
        request_id: str = "",
    ) -> urllib3.BaseHTTPResponse:
        headers = self._headers.copy()
        headers.update(tracing.as_headers(tracing.current()))
        if request_id:
            headers[request_ids.HEADER] = request_id
        if body is not None:
            headers.update({"Content-Type": media_type, "Content-Length": str(len(body))})
        options: dict[str, Any] = {
            # As a file, so that a timeout applies to each block and not to a whole upload.
            "body": BytesIO(body) if body and len(body) > BLOCK_SIZE else body,
            "headers": headers,
            "timeout": timeout,
            "retries": False,
            "redirect": False,
        }
        path = f"{self.url.path}v1/{target}"
        marked = _in_our_request.set(True)
        try:
            return self._pool.urlopen(method, path, **options)
        except ClosedPoolError:
            # Tasks that were cancelled just before close() still have leases to release.
            with self._new_pool() as once:
                return once.urlopen(method, path, **options)
        finally:
            _in_our_request.reset(marked)

    def close(self) -> None:
        self._pool.close()


def _base_url(url: object) -> urllib3.util.Url:
    problem = invalid("url", "must be an http or https URL without a login, query or fragment")
    try:
        parsed = urllib3.util.parse_url(url if isinstance(url, str) else "")
    except LocationParseError:
        raise problem from None
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise problem
    if parsed.auth or parsed.query or parsed.fragment:
        raise problem
    return parsed._replace(path=(parsed.path or "").rstrip("/") + "/")


def _headers(api_token: str | None, extra: Mapping[str, str]) -> urllib3.HTTPHeaderDict:
    """Checked here, because http.client would put a bad value in its error."""
    headers = urllib3.HTTPHeaderDict({"User-Agent": "django-continuity"})
    if api_token is not None:
        headers["Authorization"] = f"Token {_header_value(api_token, 'api_token')}"
    for name, value in extra.items():
        if not _HEADER_NAME.fullmatch(name):
            raise invalid("headers", "has a name that is not a header's")
        headers[name] = _header_value(value, "headers")
    return headers


def _header_value(value: object, field: str) -> str:
    if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value):
        raise invalid(field, "must be printable ASCII text, with no line break at its end")
    return value


def _trusting(ca_file: str | PathLike[str]) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise invalid("ca_file", f"cannot be read as PEM certificates: {error}") from None
