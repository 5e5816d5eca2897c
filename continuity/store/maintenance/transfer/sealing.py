"""Encrypts an export's payloads, each bound to its row. docs/storage.md has the format."""

from continuity.errors import EncryptionKeyMissing
from continuity.store.storage import cipher, codec


def seal(payload: bytes, place: cipher.Place) -> bytes:
    return cipher.seal(payload, ["export", *place])


def unseal(payload: bytes, place: cipher.Place) -> bytes:
    """Empty if the payload is plain or was changed, which verification reports as damage."""
    try:
        return cipher.unseal(payload, ["export", *place]) if cipher.key_id_in(payload) else b""
    except (codec.Damage, EncryptionKeyMissing):
        return b""
