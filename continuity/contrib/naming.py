"""Maps a framework's ids, which may hold any text, to identities and back."""

import hashlib
import re
from urllib.parse import quote, unquote

from continuity.protocol import validation

# "%", and every character that a key may not contain. They are spelled out, because stored
# identities depend on this set and `\s` follows Python's version of Unicode.
_ESCAPED = re.compile(
    r"[%/\x00-\x20\x7f-\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ud800-\udfff]"
)

# Escaped text never contains this, because each of its "%" is followed by hex digits.
SHORTENED = "%%"
DIGEST_LENGTH = 32
MIN_SHORTENED_BYTES = len(SHORTENED) + DIGEST_LENGTH


def identity_for(given_id: object, prefix: str, field: str) -> str:
    """Under one prefix, no two ids share an identity. `field` is the id's name in errors."""
    # The prefix must be a valid key, so that the ids "", "." and ".." give valid keys too.
    start = validation.key(prefix, "prefix")
    return start + fitted(escaped(given_id, field), validation.MAX_TEXT - len(start.encode()))


def text_of(given_id: object, field: str) -> str:
    """As in the frameworks' own stores, an id that is not a string is converted with str()."""
    if given_id is None:
        raise validation.invalid(field, "is required")
    return given_id if isinstance(given_id, str) else str(given_id)


def escaped(given_id: object, field: str) -> str:
    return _ESCAPED.sub(_escape, text_of(given_id, field))


def unescaped(text: str) -> str:
    return unquote(text, errors="surrogatepass")


def fitted(text: str, room: int) -> str:
    """Shortens escaped text to `room` bytes. It keeps the start, so that grants still match."""
    if len(whole := text.encode()) <= room:
        return text
    if room < MIN_SHORTENED_BYTES:
        raise validation.invalid("prefix", f"leaves {room} bytes, too few to shorten this id to")
    start = whole[: room - MIN_SHORTENED_BYTES].decode(errors="ignore")
    return start + SHORTENED + hashlib.sha256(whole).hexdigest()[:DIGEST_LENGTH]


def is_shortened(identity: str, prefix: str) -> bool:
    return SHORTENED in identity.removeprefix(prefix)


def id_from(identity: str, prefix: str) -> str:
    """The reverse of identity_for(), for an identity that was not shortened."""
    return unescaped(identity.removeprefix(prefix))


def _escape(character: re.Match[str]) -> str:
    return quote(character[0], safe="", errors="surrogatepass")
