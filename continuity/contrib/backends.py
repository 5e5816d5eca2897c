"""The `backend` argument of the adapters that work on a store or a client."""

from continuity.holding.facade import Facade
from continuity.protocol import validation


def checked(backend: object) -> Facade:
    if not isinstance(backend, Facade):
        raise validation.invalid("backend", "must be a ContinuityStore or a ContinuityClient")
    return backend
