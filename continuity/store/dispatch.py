"""Finds an operation's handler. Each `handlers` module registers its own."""

from functools import singledispatch
from typing import Any

from continuity.protocol.operations import Operation
from continuity.store.context import Context, LocalOperation


@singledispatch
def perform(operation: Operation[Any], context: Context) -> Any:
    raise TypeError(f"{type(operation).__name__} has no handler.")


@perform.register(LocalOperation)
def _local(asked: LocalOperation[Any], context: Context) -> Any:
    return asked.perform(context)
