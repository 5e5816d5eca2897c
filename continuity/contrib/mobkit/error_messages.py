"""MobKit's gateway sees only an error's text, and classifies the error by words in that text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from continuity.errors import ContinuityError

_WORD_FOR_CODE = {
    "stale_fencing_token": "stale_fencing_token",
    "lease_held": "stale_fencing_token",
    "stale_checkpoint_version": "stale_checkpoint_version",
    "binding_mismatch": "not_found",
    "corruption": "corruption",
}
# The last three phrases make the gateway read a failed delete as "false".
_CLASSIFIED_BY = re.compile(
    "stale_?fencing_?token|stale_?checkpoint_?version|not_?found|corruption"
    "|unknown continuity_store operation|method not found|not implemented",
    re.IGNORECASE,
)


@contextmanager
def worded_for_the_gateway() -> Iterator[None]:
    """Errors keep their class and fields. Only the text changes."""
    try:
        yield
    except ContinuityError as error:
        error.detail = _reworded(error)
        raise


def _reworded(error: ContinuityError) -> str:
    word = _WORD_FOR_CODE.get(error.code) or _broken_up(error.code)
    doubt = " The call may have taken effect." if error.outcome_unknown else ""
    return f"{word}: {_broken_up(error.detail)}{doubt}"


def _broken_up(text: str) -> str:
    """Breaks up those words, or every error of an agent `anti-corruption` would be corruption."""
    return _CLASSIFIED_BY.sub(lambda word: f"{word[0][0]}~{word[0][1:]}", text)
