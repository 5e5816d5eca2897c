"""What a handler raises to choose how its turn ends, and the outcome of any other exception."""

import traceback
from collections.abc import Iterator, Sequence

from continuity.errors import InvalidRequest
from continuity.protocol import validation
from continuity.protocol.turns import Errored, Postponed
from continuity.types import Duration


class Fail(Exception):
    """Fails the message at once, with this error. The next message goes on."""


class RetryLater(Exception):
    """Runs the message again after that long, and spends no attempt.

    With `pause`, no other turn under the handler's prefix begins meanwhile.
    """

    def __init__(self, after: Duration = 30, pause: bool = False) -> None:
        super().__init__(after, pause)
        self.after = validation.seconds(after, "after", 0, validation.MAX_DELAY_MS // 1000)
        self.pause = validation.boolean(pause, "pause")

    def __str__(self) -> str:
        return f"Retry after {self.after:g} s."


class WrongResult(InvalidRequest, Fail):
    """A handler that returns the wrong type would do so in every attempt."""


def outcome_of(error: BaseException, handed: Sequence[int]) -> Errored | Postponed:
    """In an exception group, a Fail counts before a RetryLater, and both before other errors."""
    raised = list(_leaves(error))
    if fail := next((each for each in raised if isinstance(each, Fail)), None):
        return Errored(validation.error_text(_text_of(fail)), handed, is_final=True)
    if retries := [each for each in raised if isinstance(each, RetryLater)]:
        after_ms = round(1000 * max(each.after for each in retries))
        return Postponed(after_ms, pause=any(each.pause for each in retries))
    return Errored(validation.error_text(describe(error)), handed)


def describe(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _text_of(fail: Fail) -> str:
    match fail.args:
        case [str(text)] if text:
            return text
    return fail.detail if isinstance(fail, WrongResult) else describe(fail)


def _leaves(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _leaves(each)
    else:
        yield error
