"""Answers a request for a private route that this server does not have."""

from typing import Any

from rest_framework.request import Request

from continuity.api.base import StoreView
from continuity.errors import InvalidRequest
from continuity.protocol import wire


class MismatchView(StoreView):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # The first protocol's routes had no version in their paths.
        version = int(kwargs.get("version", 1))
        if version == wire.PROTOCOL:
            raise InvalidRequest(
                "The server has no such route. An adapter's routes need its app in the server's "
                "INSTALLED_APPS."
            )
        older = "client" if version < wire.PROTOCOL else "server"
        raise InvalidRequest(
            f"The client speaks protocol {version}, and the server {wire.PROTOCOL}. "
            f"Upgrade django-continuity on the {older}."
        )
