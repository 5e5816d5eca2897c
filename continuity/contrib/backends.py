"""What an adapter can stand on."""

from continuity import validation
from continuity.portable import Portable


def checked(backend: object) -> Portable:
    if not isinstance(backend, Portable):
        raise validation.invalid("backend", "must be a ContinuityStore or a ContinuityClient")
    return backend
