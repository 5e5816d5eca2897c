"""Finds a verdict, which is a Fail or a RetryLater, in the error that a framework made of it."""

import math
from collections.abc import Iterator

from continuity.inbox import Fail, RetryLater

Verdict = Fail | RetryLater


def verdict_in(error: BaseException | None) -> Verdict | None:
    """Looks through groups and causes. A Fail comes first, and then the longest RetryLater."""
    found = _verdicts_in(error, set())
    return max(found, key=lambda e: math.inf if isinstance(e, Fail) else e.after, default=None)


def raise_verdict_in(error: BaseException) -> None:
    """Unwraps an error. The worker reads groups itself, and a cancellation stays what it is."""
    is_wrapper = isinstance(error, Exception) and not isinstance(error, Verdict)
    if is_wrapper and (verdict := verdict_in(error.__cause__)):
        raise verdict from verdict.__cause__


def _verdicts_in(error: BaseException | None, seen: set[int]) -> Iterator[Verdict]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    if isinstance(error, Verdict):
        yield error
        return
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for each in (*members, error.__cause__):
        yield from _verdicts_in(each, seen)
