"""The store over HTTP. It needs no Django."""

from continuity.client.facade import ContinuityClient

__all__ = ["ContinuityClient"]
