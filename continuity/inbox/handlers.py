"""A handler with its options."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from continuity.protocol.claims import HandlerOptions


@dataclass(frozen=True)
class Handler:
    function: Callable[[Any], Any]
    options: HandlerOptions
    max_duration: float

    @property
    def is_async(self) -> bool:
        return any(map(inspect.iscoroutinefunction, (self.function, type(self.function).__call__)))
