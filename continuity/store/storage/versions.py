"""A version of a session with its bytes still encoded, wherever it is kept."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

from continuity.db.values import narrowed
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.store.storage import codec
from continuity.types import HistoryEntry, Snapshot, SnapshotInfo, revision_of

# The most versions that have to be decoded to load one.
LONGEST_CHAIN = 64


@dataclass(frozen=True)
class Version:
    info: HistoryEntry
    is_delta: bool
    parts: Callable[[], Iterable[bytes]]
    """Reads and decrypts the parts one at a time."""
    read_base: codec.BaseReader | None = None
    """None for a version in an export file, which has no bases."""

    def decode(self, successor: bytes | None = None) -> bytes:
        source = successor if self.is_delta else None
        return codec.decode(self.parts(), self.info.size, source, self.read_base)

    def parts_without_base(self) -> Iterator[bytes]:
        """The parts for an export: a version on a base is encoded whole."""
        parts = iter(self.parts())
        if (first := next(parts)).startswith(codec.ON_BASE):
            return codec.encode(codec.decode([first], self.info.size, None, self.read_base))
        return chain([first], parts)


def name_of(info: HistoryEntry) -> str:
    return f"Entry {info.entry} of session {info.session_id!r}"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Puts the name of what was being read into an error's message."""
    try:
        yield
    except codec.Damage as damage:
        raise Corruption(f"{name} {damage}.") from None
    except EncryptionKeyMissing as missing:
        raise EncryptionKeyMissing(f"{name} cannot be read. {missing}") from None


def load(whole: Version, deltas: Iterable[Version] = ()) -> Snapshot:
    """Decodes a whole version and then each delta, newest first. Returns the oldest version."""
    data = b""
    for version in chain([whole], deltas):
        with reading(name_of(version.info)):
            data = version.decode(data)
    with reading(name_of(version.info)):
        _check_revision(version.info, data)
    return Snapshot(**vars(narrowed(SnapshotInfo, version.info)), data=data)


def unreadable(newest_first: Iterable[Version]) -> Iterator[Corruption | EncryptionKeyMissing]:
    """The error of each version that would not load, found in one pass."""
    data: bytes | None = None
    missing_key = False
    for version in newest_first:
        successor, data = data, None
        if missing_key and version.is_delta:
            yield EncryptionKeyMissing(f"{name_of(version.info)} needs the same missing key.")
            continue
        missing_key = False
        try:
            with reading(name_of(version.info)):
                data = version.decode(successor)
                _check_revision(version.info, data)
        except Corruption as error:
            yield error
        except EncryptionKeyMissing as error:
            missing_key = True
            yield error


def _check_revision(info: SnapshotInfo, data: bytes) -> None:
    if revision_of(data) != info.revision:
        raise codec.Damage("does not match its revision")
