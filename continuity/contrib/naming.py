"""Maps a framework's ids, which may hold any text, to identities and back."""

import re
from urllib.parse import quote, unquote

from continuity.protocol import validation

# "%", and all that a key may not hold. Spelled out, because stored identities depend on this set
# and `\s` follows Python's version of Unicode.
_ESCAPED = re.compile(
    r"[%/\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ud800-\udfff]"
)


def identity_for(given_id: object, prefix: str, field: str) -> str:
    """Under one prefix, no two ids share an identity. Errors call the id `field`."""
    # The prefix must be a valid key, so that the ids "", "." and ".." give valid ones too.
    start = validation.key(prefix, "prefix")
    if not isinstance(given_id, str):
        raise validation.invalid(field, "must be a string")
    identity = start + _ESCAPED.sub(_escape, given_id)
    if (size := len(identity.encode())) > validation.MAX_TEXT:
        raise validation.invalid(
            field,
            f"is too long: with its prefix and escapes it takes {size} bytes, "
            f"and an identity may have {validation.MAX_TEXT}",
        )
    return identity


def id_from(identity: str, prefix: str) -> str:
    """The id that identity_for() made this identity from."""
    return unquote(identity.removeprefix(prefix), errors="surrogatepass")


def _escape(character: re.Match[str]) -> str:
    return quote(character[0], safe="", errors="surrogatepass")
