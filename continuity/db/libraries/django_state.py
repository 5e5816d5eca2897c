"""Calls a function when the caller's transaction ends. Django has no hook for a rollback."""

from collections.abc import Callable
from functools import partial
from typing import Any

PENDING = "_continuity_after_transaction"


def after_transaction(connection: Any, call: Callable[[], None]) -> None:
    """It replaces an earlier call. None is made if the driver's connection has been replaced."""
    for name in ("commit", "rollback"):
        end = getattr(connection, name)
        if getattr(end, "func", None) is not _end_then_call:
            setattr(connection, name, partial(_end_then_call, connection, end))
    vars(connection)[PENDING] = connection.connection, call


def _end_then_call(connection: Any, end: Callable[[], None]) -> None:
    end()
    driver, call = vars(connection).pop(PENDING, (None, None))
    if call and driver is connection.connection:
        call()
