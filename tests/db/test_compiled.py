"""A queryset that is compiled once sends what the ORM would, whatever the values."""

import random
import re
import sys
from datetime import UTC, datetime

import django
import pytest
from django.db import IntegrityError, connection, transaction

from continuity.db.rows import rows_of
from continuity.db.rows.compiled import CompiledRows
from continuity.db.rows.plain import Rows
from continuity.errors import LeaseHeld
from continuity.models import PastSnapshot
from continuity.store.storage.codec import PART_SIZE
from tests.factories import AccessGrantFactory
from tests.support.api import Caller
from tests.support.calls import AWKWARD_KEYS
from tests.support.databases import queries_of
from tests.support.stored import loadable

pytestmark = pytest.mark.django_db(transaction=True)

COMPILED = CompiledRows(PastSnapshot, connection)


def row(key, number):
    return {
        "identity": key,
        "generation": number,
        "checkpoint_version": 2**53 - 1 - number,
        "entry": number,
        "fencing_token": number,
        "revision": "%s %(name)s",
        "size": 0,
        "saved_at": datetime(2030, 1, 1 + number, tzinfo=UTC),
        "session_id": key,
        "is_delta": bool(number % 2),
        "payload": bytes(range(number, 256)),
    }


def use(rows, key, number):
    values = row(key, number)
    rows.create(**values)
    ours = rows.filter(entry__lt=number + 1, session_id=key)
    changed = ours.update(size=number, payload=b"\xff'%s\\\x00" * number)
    (columns,) = ours.select_for_update().values_list(*[*values][:-1])
    return changed, list(columns)


def results_and_sql(rows):
    results = []

    def use_with_every_key():
        results.extend(use(rows, key, number) for number, key in enumerate(AWKWARD_KEYS))

    with transaction.atomic():
        sent = queries_of(use_with_every_key)
        transaction.set_rollback(True)
    # The ORM also asks for the new id, and puts no brackets around a value.
    return results, [re.sub(r"[()]| RETURNING .*", "", sql) for sql in sent]


def test_it_sends_and_returns_the_same_as_a_queryset():
    results, sql = results_and_sql(PastSnapshot.objects)
    assert [changed for changed, _ in results] == [1] * len(AWKWARD_KEYS)
    assert results_and_sql(COMPILED) == (results, sql)


def test_a_payload_is_read_as_it_was_written():
    values = row("a", 0)
    COMPILED.create(**values)
    ((*columns, payload),) = COMPILED.filter(session_id="a", entry=0).values_list(*values)
    assert [*columns, bytes(payload)] == [*values.values()]


def test_shapes_that_differ_only_slightly_are_not_confused():
    COMPILED.create(**row("a", 1))
    assert COMPILED.filter(entry=1, size=0).values_list("entry", "size") == [[1, 0]]
    assert COMPILED.filter(size=0, entry=1).values_list("size", "entry") == [[0, 1]]
    assert COMPILED.filter(entry__lt=1, size=0).values_list("entry", "size") == []
    assert COMPILED.filter(entry=1, size=0).update(entry=5, size=6) == 1
    assert COMPILED.filter(entry=5, size=6).update(size=7, entry=8) == 1
    assert PastSnapshot.objects.values_list("entry", "size").get() == (8, 7)


def test_a_failed_statement_spoils_the_transaction():
    COMPILED.create(**row("a", 1))
    with transaction.atomic():
        with pytest.raises(IntegrityError):
            COMPILED.create(**row("a", 1))
        assert transaction.get_rollback()


def test_the_plain_rows_send_and_return_the_same_as_a_queryset():
    assert results_and_sql(Rows(PastSnapshot, connection)) == results_and_sql(PastSnapshot.objects)


def test_a_django_that_we_have_not_tested_gets_the_plain_orm(store, monkeypatch):
    assert type(rows_of(PastSnapshot, connection)) is CompiledRows
    monkeypatch.setattr(django, "VERSION", (6, 99, 0, "final", 0))
    # Importing it now would raise, as it would if Django had removed one of its private classes.
    monkeypatch.setitem(sys.modules, CompiledRows.__module__, None)
    versions = [b"first", random.Random(1).randbytes(PART_SIZE + 1), b"third"]
    with store.hold("a") as agent:
        for data in versions:
            agent.save(data)
        with pytest.raises(LeaseHeld), store.hold("a"):
            pass
    assert loadable(store, agent.record.session_id) == dict(enumerate(versions, 1))
    reply = Caller(AccessGrantFactory(level="read").user).get("records/a/")
    assert reply.json()["checkpoint_version"] == 3
