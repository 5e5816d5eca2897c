"""What the two kinds of file have in common: SQLite, and rows that cannot be trusted."""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, ClassVar

from continuity.db.instants import from_epoch_ms, to_epoch_ms
from continuity.errors import InvalidRequest, TooLarge
from continuity.protocol import validation
from continuity.store.maintenance.bundles import Bundle
from continuity.store.messages.reply_upkeep import Ask
from continuity.types import Record

RECORD_COLUMNS = "identity, agent_runtime_id, session_id, generation, checkpoint_version"
LATEST_MS = to_epoch_ms(datetime.max.replace(tzinfo=UTC))


class BadFile(Exception):
    pass


class Source(ABC):
    format_name: ClassVar[str]
    record_table: ClassVar[str]
    version_table: ClassVar[str]

    floor = 0
    """The floor of the store that the file came from."""
    is_whole_store = False
    """Whether the file has every identity that Continuity had leased."""

    def __init__(self, file: sqlite3.Connection) -> None:
        self._file = file

    @property
    def needed_floor(self) -> int:
        return self.floor if self.is_whole_store else 0

    @abstractmethod
    def identities(self) -> Iterator[Any]:
        """In order, and not yet validated."""

    @abstractmethod
    def bundle(self, identity: Any) -> Bundle:
        """Raises BadFile for a bad row, also later, while its versions and events are read."""

    def identities_with_inbox(self) -> Iterator[str]:
        return iter(())

    def askers(self) -> Iterator[str]:
        """The identities that await a reply."""
        return iter(())

    def asks_beyond(self) -> Iterator[Ask]:
        """The awaited replies to messages that are not in the file."""
        return iter(())

    def is_known_to_be_damaged(self, identity: str) -> bool:
        return False

    def unsupported(self) -> Iterator[str]:
        """A sentence for each thing in the file that identities() and bundle() leave out."""
        return iter(())

    def problems(self) -> Iterator[str]:
        """Problems that only show when identities are compared."""
        owners = " UNION ".join(
            f"SELECT session_id, identity FROM {table}"
            for table in (self.record_table, self.version_table)
        )
        shared = self._file.execute(
            f"SELECT session_id, MIN(identity), MAX(identity) FROM ({owners}) "
            "GROUP BY session_id HAVING COUNT(*) > 1"
        )
        for session_id, one, other in shared:
            yield f"Session {brief(session_id)} belongs to both {brief(one)} and {brief(other)}."

    def _key_for(self, given_id: object) -> Any:
        return given_id

    def _record_as_given(self, identity: object) -> Record | None:
        """Not yet validated."""
        query = f"SELECT {RECORD_COLUMNS} FROM {self.record_table} WHERE identity IS ?"
        rows = self._file.execute(query, [identity]).fetchmany(2)
        with row_of(self.record_table, identity):
            if len(rows) > 1:
                raise validation.invalid("identity", "must have only one record")
        return Record(*rows[0]) if rows else None

    def _record(self, identity: object) -> Record | None:
        given = self._record_as_given(identity)
        with row_of(self.record_table, identity):
            return given and validation.record(given)

    def _session_ids(self, identity: object) -> list[str]:
        query = f"SELECT DISTINCT session_id FROM {self.version_table} WHERE identity IS ?"
        session_ids = []
        for (session_id,) in self._file.execute(query, [identity]):
            with row_of(self.version_table, session_id):
                validation.key(self._key_for(identity), "identity")
                validation.key(self._key_for(session_id), "session_id")
            session_ids.append(session_id)
        return sorted(session_ids)


@contextmanager
def row_of(table: str, key: object) -> Iterator[None]:
    try:
        yield
    except (InvalidRequest, TooLarge) as error:
        raise BadFile(f"Row {brief(key)} of {table}: {error}") from None


def flag(value: object, field: str) -> bool:
    return bool(validation.number(value, field, highest=1))


def instant(value: object, field: str) -> datetime:
    return from_epoch_ms(validation.number(value, field, highest=LATEST_MS))


def short_text(value: object, field: str, longest: int) -> str:
    if not isinstance(value, str) or len(value) > longest or re.search("[\0\ud800-\udfff]", value):
        raise validation.invalid(field, f"must be text of at most {longest} characters")
    return value


def brief(value: object) -> str:
    return f"{value!r:.300}"


def tables(file: sqlite3.Connection) -> set[str]:
    return {name for (name,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
