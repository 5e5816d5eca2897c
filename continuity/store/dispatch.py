"""Finds an operation's handler, which is a function with `@perform.register`."""

from functools import singledispatch
from typing import Any

from continuity.protocol.operations import Operation
from continuity.store.context import Context


@singledispatch
def perform(operation: Operation[Any], context: Context) -> Any:
    raise TypeError(f"{type(operation).__name__} has no handler.")
