"""Gives every failure the same shape."""

import math

from django import db
from django.core.exceptions import PermissionDenied, SuspiciousOperation
from rest_framework import exceptions as drf
from rest_framework.response import Response

from continuity import errors
from continuity.api.rendering import as_json
from continuity.concurrency.logs import logger
from continuity.db.outages import is_outage
from continuity.protocol.wire import carried_names
from continuity.types import SnapshotInfo

RETRY_AFTER_SECONDS = 1
LONGEST_CAUSE = 300

_BY_STATUS = {
    kind.status: kind
    for kind in (
        errors.NotAuthenticated,
        errors.Forbidden,
        errors.NotFound,
        errors.MethodNotAllowed,
        errors.UnsupportedMediaType,
        errors.Throttled,
    )
}


def as_continuity_error(failure: Exception, authenticated: bool) -> errors.ContinuityError | None:
    """None for a bug, which is left to Django to report."""
    if isinstance(failure, errors.ContinuityError):
        return failure
    if isinstance(failure, db.Error):
        if is_outage(failure):
            return errors.Unavailable("The database is not available.")
        return _query_failed(failure, authenticated)
    if isinstance(failure, drf.APIException):
        other = errors.InvalidRequest if failure.status_code < 500 else errors.Unavailable
        return _BY_STATUS.get(failure.status_code, other)(str(failure))
    if isinstance(failure, PermissionDenied):
        return errors.Forbidden(str(failure))
    if isinstance(failure, SuspiciousOperation):
        return errors.InvalidRequest(str(failure))
    return None


def _query_failed(failure: db.Error, authenticated: bool) -> errors.QueryFailed:
    # Other kinds of error, and the lines after the first, may quote rows that are not the caller's.
    if authenticated and isinstance(failure, db.ProgrammingError | db.OperationalError):
        cause = str(failure).partition("\n")[0][:LONGEST_CAUSE]
    else:
        cause = f"{type(failure).__name__}, of which the server's log has the details"
    return errors.QueryFailed(
        f"The server's database refused a query: {cause}. Have all migrations been applied?"
    )


def error_response(failure: Exception, *, authenticated: bool) -> Response | None:
    if (error := as_continuity_error(failure, authenticated)) is None:
        return None
    if error.status >= 500:
        logger.error("Answered %s: %s", error.code, error.detail, exc_info=failure)
    response = Response({"code": error.code, **_carried(error)}, status=error.status)
    if isinstance(error, errors.Unavailable):
        response["Retry-After"] = RETRY_AFTER_SECONDS
    elif wait := getattr(failure, "wait", None):
        response["Retry-After"] = math.ceil(wait)
    return response


def _carried(error: errors.ContinuityError) -> dict[str, object]:
    values = {name: getattr(error, name) for name in carried_names(type(error))}
    if isinstance(error, errors.NotFound | errors.Forbidden):
        return {name: value for name, value in values.items() if value is not None}
    if isinstance(values.get("snapshot"), SnapshotInfo):
        values["snapshot"] = as_json(values["snapshot"], SnapshotInfo)
    return values
