"""Encrypts a part, bound to the place where it is stored. docs/storage.md has the format."""

import hmac
import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from continuity.conf import config
from continuity.errors import EncryptionKeyMissing
from continuity.store.storage.codec import Damage, checksum

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

SEALED = b"\x10"
HEADER_SIZE = 13
SALT_SIZE = 24
TAG_SIZE = 16
OVERHEAD = HEADER_SIZE + SALT_SIZE + TAG_SIZE
# Each derived key encrypts one part, so a fixed nonce never repeats under one key.
NONCE = bytes(12)

Place = Sequence[str | int]


def id_of(key: bytes) -> str:
    return hmac.digest(key, b"continuity key id", "sha256")[:8].hex()


def configured_ids() -> list[str]:
    return [id_of(key) for key in config().encryption_keys]


def key_id_in(payload: bytes) -> str | None:
    """None for a plain payload. The checksum tells a damaged id from a key that is missing."""
    if not payload.startswith(SEALED):
        return None
    if payload[1:5] != checksum(SEALED, payload[5:HEADER_SIZE]):
        raise Damage("has a damaged key id")
    return payload[5:HEADER_SIZE].hex()


def key_for(payload: bytes) -> bytes | None:
    if (wanted := key_id_in(payload)) is None:
        return None
    for key in config().encryption_keys:
        if id_of(key) == wanted:
            return key
    raise EncryptionKeyMissing(
        f"The stored bytes are encrypted with the key {wanted}, which is not in ENCRYPTION_KEYS."
    )


def is_as_configured(payload: bytes) -> bool:
    """Whether the payload is under the first key, or is plain while there are no keys."""
    keys = config().encryption_keys
    return key_id_in(payload) == (id_of(keys[0]) if keys else None)


def seal(part: bytes, place: Place) -> bytes:
    """Leaves the part as it is when there are no keys."""
    if not (keys := config().encryption_keys):
        return part
    key_id, salt = bytes.fromhex(id_of(keys[0])), os.urandom(SALT_SIZE)
    encrypted = _cipher(keys[0], salt).encrypt(NONCE, part, _associated(place))
    return b"".join((SEALED, checksum(SEALED, key_id), key_id, salt, encrypted))


def unseal(payload: bytes, place: Place) -> bytes:
    """Leaves a plain payload as it is. So read the store's rows with encryption.unseal()."""
    if (key := key_for(payload)) is None:
        return payload
    from cryptography.exceptions import InvalidTag

    salt = payload[HEADER_SIZE : HEADER_SIZE + SALT_SIZE]
    try:
        return _cipher(key, salt).decrypt(
            NONCE, payload[HEADER_SIZE + SALT_SIZE :], _associated(place)
        )
    except InvalidTag:
        raise Damage("cannot be decrypted: it was changed, or belongs elsewhere") from None


def _cipher(key: bytes, salt: bytes) -> "AESGCM":
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(hmac.digest(key, b"continuity part key" + salt, "sha256"))


def _associated(place: Place) -> bytes:
    return json.dumps(list(place), separators=(",", ":")).encode()
