from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def bound(variable: ContextVar[T], value: T) -> Iterator[None]:
    """Sets the context variable for the duration of the block."""
    before = variable.set(value)
    try:
        yield
    finally:
        # The garbage collector may end an interrupted or abandoned block in another context.
        with suppress(ValueError):
            variable.reset(before)
