"""The tables' payloads. Each has a format version, and a checksum that also covers its key."""

import hashlib
import json
import re
from datetime import UTC, datetime, timedelta

from continuity.contrib.langgraph.models import DIGEST_LENGTH, Checkpoint, Part, Write
from continuity.store.adapters import AdapterRow, AdapterTable, IdentityRows, RowKey, codec, reading

# Stored rows depend on this for ever. Another layout needs another version.
FORMAT_VERSION = b"\x01"
HEADER_SIZE = 5
UUID_EPOCH = datetime(1582, 10, 15, tzinfo=UTC)
# LangGraph's checkpoint ids are UUIDs of version 6, which begin with their time.
TIMED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-6[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


def made_before(checkpoint_id: str, instant: datetime) -> bool:
    """False for an id that contains no time."""
    ticks = f"{(instant - UUID_EPOCH) // timedelta(microseconds=1) * 10:015x}"
    first_id_then = f"{ticks[:8]}-{ticks[8:12]}-6{ticks[12:]}"
    return bool(TIMED_ID.fullmatch(checkpoint_id)) and checkpoint_id < first_id_then


CHECKPOINTS = AdapterTable(Checkpoint, ("checkpoint_id", "namespace", "run"))
WRITES = AdapterTable(Write, ("checkpoint_id", "namespace", "task", "number"))
PARTS = AdapterTable(Part, ("blob", "number"))
TABLES = (CHECKPOINTS, WRITES, PARTS)


def digest(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:DIGEST_LENGTH]


def payload_for(table: AdapterTable, identity: str, key: RowKey, body: bytes) -> bytes:
    return FORMAT_VERSION + _checksum(table, identity, key, body) + body


def insert(thread: IdentityRows, table: AdapterTable, key: RowKey, body: bytes) -> None:
    thread.insert(table, [(key, payload_for(table, thread.identity, key, body))])


def replace(
    thread: IdentityRows, table: AdapterTable, old: RowKey, key: RowKey, body: bytes
) -> None:
    thread.replace(table, old, key, payload_for(table, thread.identity, key, body))


def body_of(row: AdapterRow) -> bytes:
    with reading(str(row)):
        plain = row.read()
        if not plain.startswith(FORMAT_VERSION):
            raise codec.Damage("is in no known format: it is damaged, or a newer release wrote it")
        body = plain[HEADER_SIZE:]
        if plain[1:HEADER_SIZE] != _checksum(row.table, row.identity, row.key, body):
            raise codec.Damage("does not match its checksum")
        return body


def _checksum(table: AdapterTable, identity: str, key: RowKey, body: bytes) -> bytes:
    place = json.dumps(table.place(identity, key), separators=(",", ":"))
    return codec.checksum(place.encode(), body)
