"""Events in the store's own process: their bounds, their transaction, the signal and the log."""

from collections import Counter

import pytest
from django.db import OperationalError, connection, transaction

from continuity.db.transactions import Actor
from continuity.errors import StaleFencingToken
from continuity.signals import event_recorded
from continuity.store.backend import StoreBackend
from continuity.store.maintenance import interventions
from continuity.store.monitoring import events
from tests.support.calls import acquire, as_an_operator_sees, bind, expire, save
from tests.support.concurrency import eventually, in_background

pytestmark = pytest.mark.by_database


def kinds(store, **filters):
    return Counter(event.kind for event in store.list_events(**filters))


@pytest.fixture
def listen():
    receivers = []

    def listen(receiver):
        receivers.append(receiver)
        event_recorded.connect(receiver)

    yield listen
    for receiver in receivers:
        event_recorded.disconnect(receiver)


def test_routine_events_stay_bounded_and_do_not_push_out_an_operators_events(store, monkeypatch):
    monkeypatch.setattr(events, "KEEP", 4)
    monkeypatch.setattr(events, "ACQUISITIONS_BETWEEN_TRIMS", 3)
    store.revoke_lease("a", fencing_token=acquire(store).fencing_token)
    bind(store, token=2)
    operator = StoreBackend(actor=Actor("operator", is_operator=True))
    operator.run(interventions.Reset("a", as_an_operator_sees()))
    for generation in range(2, 20):
        token = store.acquire_leases(["a", "b"], "worker")["a"].fencing_token
        assert kinds(store, identity="b")["lease_acquired"] < 4 + 3
        bind(store, token=token, generation=generation)
    assert kinds(store, identity="a") == {
        "lease_acquired": 4,
        "lease_revoked": 1,
        "record_created": 1,
        "record_reset": 4 + 1,
    }
    assert next(store.list_events(identity="a", kind="lease_acquired")).fencing_token == token


def test_the_signal_comes_after_the_commit_and_never_after_a_rollback(store, listen):
    def receiver(event, using, **kwargs):
        with in_background(lambda: list(store.list_events())) as seen_by_others:
            heard.append((event, using, seen_by_others.result()))

    heard = []
    listen(receiver)
    with transaction.atomic():
        bind(store, identity="undone")
        transaction.set_rollback(True)
    with transaction.atomic():
        bind(store)
        assert heard == []
    (event,) = store.list_events()
    assert heard == [(event, "default", [event])]


def test_a_failing_receiver_breaks_nothing(store, listen):
    def failing(**kwargs):
        raise OperationalError

    heard = []
    listen(failing)
    listen(lambda event, **kwargs: heard.append(event.identity))
    assert all(store.acquire_leases(["a", "b"], "worker").values())
    assert heard == ["a", "b"]


def test_a_receiver_may_call_the_store(store, listen):
    listen(lambda event, **kwargs: event.identity == "a" and acquire(store, "b"))
    acquire(store)
    assert [lease.identity for lease in store.list_leases()] == ["a", "b"]


def test_failing_to_record_a_refusal_does_not_change_the_error(store, caplog):
    def fail_at_the_event(execute, sql, *args):
        if sql.startswith("INSERT") and "auditevent" in sql:
            raise ZeroDivisionError
        return execute(sql, *args)

    bind(store, token=2)
    with connection.execute_wrapper(fail_at_the_event), pytest.raises(StaleFencingToken) as caught:
        save(store)
    assert (caught.value.current, caught.value.outcome_unknown) == (2, False)
    assert "Could not record" in caplog.text


def test_a_refusal_is_recorded_although_the_callers_transaction_rolls_back(store):
    bind(store, token=2)
    with pytest.raises(StaleFencingToken), transaction.atomic(), store.fenced("a", fencing_token=1):
        pass
    eventually(lambda: kinds(store)["write_refused"])


def test_takeovers_and_refusals_are_logged(store, caplog):
    acquire(store, holder="one")
    expire()
    acquire(store, holder="two")
    with pytest.raises(StaleFencingToken):
        save(store)
    takeover, refusal = (each.getMessage() for each in caplog.records if each.name == "continuity")
    assert "'two' took 'a' over from 'one'" in takeover
    assert "Token 1 is stale" in refusal
