"""Collects a group commit's signals by identity, so that each turn can send its own."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from continuity.concurrency.context import bound

Hook = Callable[[], object]

_collected: ContextVar[dict[str, list[Hook]] | None] = ContextVar("continuity_hooks", default=None)


def run(identity: str, hook: Hook) -> None:
    """Runs the hook now, unless this thread is collecting."""
    if (collected := _collected.get()) is None:
        hook()
    else:
        collected[identity].append(hook)


@contextmanager
def collecting() -> Iterator[dict[str, list[Hook]]]:
    """Yields the hooks by identity, for the caller to have them run."""
    with bound(_collected, collected := defaultdict[str, list[Hook]](list)):
        yield collected
