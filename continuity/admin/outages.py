"""The page that is shown while the database is locked or unreachable."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import db
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from continuity.concurrency.logs import logger
from continuity.db.outages import is_outage
from continuity.errors import Unavailable


def page_for(error: BaseException | None) -> HttpResponse | None:
    """None unless the error is an outage. Uses no request: loading its user needs the database."""
    if not (isinstance(error, Unavailable) or (isinstance(error, db.Error) and is_outage(error))):
        return None
    page = render_to_string("admin/continuity/outage.html")
    return HttpResponse(page, status=503, headers={"Retry-After": "5", "Cache-Control": "no-store"})


def explained(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        try:
            return view(request, *args, **kwargs)
        except (Unavailable, db.Error) as error:
            if (page := page_for(error)) is None:
                raise
            logger.warning("An admin page could not reach the database: %r", error)
            return page

    return guarded
