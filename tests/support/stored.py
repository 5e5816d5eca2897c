"""Makes versions, and reaches their payloads from outside the store."""

import io
import json
import random
import sqlite3
from base64 import urlsafe_b64encode
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

from django.core.management import CommandError, call_command

from continuity.errors import Corruption
from continuity.models import AuditEvent, Fence, PastSnapshot, SessionSnapshot, SnapshotPart
from continuity.store.maintenance.transfer.margin import MARGIN
from continuity.store.storage.payloads import FIRST_OF_BASE
from tests.support.calls import STORE_MODELS, save

KEY, OTHER_KEY = (urlsafe_b64encode(bytes([n]) * 32).decode() for n in (0xFB, 2))
PAYLOAD_MODELS = (SessionSnapshot, PastSnapshot, SnapshotPart)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def conversation(turn):
    messages = [{"role": "user", "content": noise(40, n).hex()} for n in range(turn)]
    return json.dumps({"turn": turn, "messages": messages, "tokens": 311 * turn}).encode()


def long_conversation(turn, middle=b""):
    """Large enough to be stored on a base. Each turn adds a message and changes both ends."""
    body = _older_messages()
    half = len(body) // 2
    return b"".join([b"turn %d" % turn, body[:half], middle, body[half:], conversation(turn)])


@cache
def _older_messages():
    return noise(100_000).hex().encode()


def converse_at_length(store, turns, first=1, **where):
    for turn in range(first, turns + 1):
        save(store, turn, data=long_conversation(turn), **where)


def long_turns(numbers):
    return {turn: long_conversation(turn) for turn in numbers}


def base_parts():
    return SnapshotPart.objects.filter(number__gte=FIRST_OF_BASE)


def converse(store, turns, first=1, **where):
    for turn in range(first, turns + 1):
        save(store, turn, data=conversation(turn), **where)


def entries(store, session="s"):
    return [each.entry for each in store.list_history(session)]


def loadable(store, session="s"):
    """The bytes of each entry that is not damaged."""
    found = {}
    for entry in entries(store, session):
        try:
            found[entry] = store.load_session_snapshot(session, entry=entry).data
        except Corruption:
            continue
    return found


def turns(numbers):
    return {turn: conversation(turn) for turn in numbers}


def payload_of(rows):
    return bytes(rows.values_list("payload", flat=True).get())


def all_payloads():
    columns = (model.objects.values_list("payload", flat=True) for model in PAYLOAD_MODELS)
    return [bytes(payload) for column in columns for payload in column]


def flipped(payload, at=-1, bits=1):
    changed = bytearray(payload)
    changed[at] ^= bits
    return bytes(changed)


def damage(model=SessionSnapshot, **which):
    rows = model.objects.filter(**which)
    assert rows.update(payload=flipped(payload_of(rows)))


def contents(store):
    """All that an export carries, as a user of the store sees it. But for imports' margins."""
    records = [replace(each, fence=each.fence % MARGIN) for each in store.list_records()]
    versions = [
        (entry, store.load_session_snapshot(info.session_id, entry=entry.entry).data)
        for info in store.list_snapshots()
        for entry in store.list_history(info.session_id)
    ]
    fences = [(row.pk, row.fence % MARGIN, row.ever_leased) for row in Fence.objects.order_by("pk")]
    events = [each for each in store.list_events() if each.kind != "identity_imported"]
    return records, versions, fences, sorted(events, key=lambda each: each.identity)


def edit_file(path, statements):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(statements)


def wipe():
    for model in (*STORE_MODELS, AuditEvent):
        model._base_manager.all().delete()


@dataclass
class Outcome:
    out: str
    err: str


def run(name, *arguments, fails=False):
    out, err = io.StringIO(), io.StringIO()
    try:
        call_command(f"continuity_{name}", *map(str, arguments), stdout=out, stderr=err)
        failure = ""
    except CommandError as error:
        failure = str(error)
    assert bool(failure) == fails, out.getvalue() + err.getvalue() + failure
    return Outcome(out.getvalue(), err.getvalue() + failure)
