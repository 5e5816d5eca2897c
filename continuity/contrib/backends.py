"""What an adapter can stand on."""

from continuity.protocol import validation
from continuity.protocol.calls import Portable


def checked(backend: object) -> Portable:
    if not isinstance(backend, Portable):
        raise validation.invalid("backend", "must be a ContinuityStore or a ContinuityClient")
    return backend
