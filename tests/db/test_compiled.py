"""A queryset that is compiled once sends what the ORM would, whatever the values."""

import random
import re
import sys
from datetime import UTC, datetime

import django
import pytest
from django.db import IntegrityError, connection, transaction
from django.db.models import F, Q

from continuity.db.rows import compiled, rows_of
from continuity.db.rows.compiled import CompiledRows
from continuity.db.rows.plain import INSERTS_AT_ONCE, Rows
from continuity.errors import LeaseHeld
from continuity.fields import DatabaseNow
from continuity.inbox import Inbox
from continuity.models import Fence, PastSnapshot
from continuity.store.storage.codec import PART_SIZE
from tests.factories import AccessGrantFactory
from tests.support.api import Caller
from tests.support.calls import AWKWARD_KEYS
from tests.support.databases import queries_of
from tests.support.inbox import send
from tests.support.stored import loadable

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.by_database,
    pytest.mark.by_driver,
    pytest.mark.by_version,
    pytest.mark.by_orm,
]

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
    listed = rows.filter(~Q(size=77), session_id__in=[key, "none"], entry__in=range(number + 1))
    changed *= listed.update(entry=F("entry") + 100, generation=number, size=F("fencing_token"))
    newest = rows.filter(size=F("fencing_token"), saved_at__isnull=False).order_by("-entry")[:2]
    return changed, list(columns), [list(each) for each in newest.values_list("entry", "saved_at")]


def results_and_sql(rows):
    results = []

    def use_with_every_key():
        results.extend(use(rows, key, number) for number, key in enumerate(AWKWARD_KEYS))

    with transaction.atomic():
        sent = queries_of(use_with_every_key)
        transaction.set_rollback(True)
    # The ORM also asks for the new id, and puts no brackets around a value.
    return results, [re.sub(r"[()]| RETURNING .*", "", sql) for sql in sent]


def test_compiled_rows_send_and_return_the_same_as_a_queryset():
    results, sql = results_and_sql(PastSnapshot.objects)
    assert [changed for changed, *_ in results] == [1] * len(AWKWARD_KEYS)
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


@pytest.mark.parametrize("kind", [Rows, CompiledRows])
def test_none_and_expressions_are_not_confused_with_plain_values(kind):
    fences, then = kind(Fence, connection), datetime(2001, 1, 1, tzinfo=UTC)
    Fence.objects.create(identity="a")
    for freed_at in (then, DatabaseNow(), None, then):
        assert fences.filter(pk="a").update(freed_at=freed_at) == 1
        assert bool(fences.filter(freed_at=then).values_list("pk")) == (freed_at is then)
        assert bool(fences.filter(freed_at=None).values_list("pk")) == (freed_at is None)
        for is_null in (True, False):
            found = fences.filter(freed_at__isnull=is_null).values_list("pk")
            assert bool(found) == (is_null == (freed_at is None))


@pytest.mark.parametrize("kind", [Rows, CompiledRows])
def test_many_rows_are_created_and_read_back_by_lists_of_any_length(kind):
    rows, count = kind(PastSnapshot, connection), INSERTS_AT_ONCE + 2
    rows.create_many([])
    rows.create_many([row(f"s{entry}", 0) | {"entry": entry} for entry in range(count)])
    for length in (0, 1, count):
        listed = rows.filter(entry__in=range(length)).order_by("entry")
        assert listed.values_list("entry", "session_id") == [[n, f"s{n}"] for n in range(length)]
        assert listed.update(size=1) == length


@pytest.mark.parametrize("kind", [Rows, CompiledRows])
def test_an_empty_list_costs_no_query(kind):
    none = kind(PastSnapshot, connection).filter(entry__in=[])
    assert queries_of(lambda: (none.values_list("entry"), none.update(size=1))) == []


def test_the_cache_of_shapes_is_bounded_and_ignores_the_length_of_a_list(monkeypatch):
    monkeypatch.setattr(compiled, "_statements", {})
    monkeypatch.setattr(compiled, "MAX_SHAPES", 3)
    COMPILED.create_many([row("a", number) for number in range(8)])
    for length in range(8):
        assert len(COMPILED.filter(entry__in=range(length)).values_list("entry")) == length
    assert len(compiled._statements) == 2
    for limit in range(1, 8):
        assert len(COMPILED[:limit].values_list("entry")) == limit
        assert len(compiled._statements) <= 3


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


def test_the_inbox_works_on_the_plain_orm(store, monkeypatch):
    monkeypatch.setattr(django, "VERSION", (6, 99, 0, "final", 0))
    inbox = Inbox(store)
    inbox.handler("")(lambda turn: turn.step("count", len) and turn.take_more()[0].data)
    send(inbox, "1", "2")
    inbox.send("a", b"later", message_id="3", delay=3600)
    assert inbox.drain() == 1
    assert [inbox.get("a", each).result for each in "123"] == [b"2", b"2", None]
    assert inbox.cancel("a", "3")
