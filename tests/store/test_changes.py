"""snapshot_saved, and what watch() and load_current() do in process."""

import time
from contextlib import ExitStack, suppress

import pytest
from django.db import transaction

from continuity.errors import StaleCheckpointVersion
from continuity.signals import snapshot_saved
from continuity.store import ContinuityStore
from continuity.store.sessions import loading
from tests.support.calls import bind, save
from tests.support.concurrency import LONGEST_WAIT, in_background
from tests.support.databases import database_unreachable, observer

pytestmark = pytest.mark.by_database


@pytest.fixture
def connect_receiver():
    receivers = []
    yield lambda receiver: (receivers.append(receiver), snapshot_saved.connect(receiver))
    for receiver in receivers:
        snapshot_saved.disconnect(receiver)


def test_snapshot_saved_is_sent_once_the_save_can_be_seen(store, connect_receiver):
    heard = []
    with observer() as other:
        connect_receiver(
            lambda info, using, **_: heard.append((info, using, other.sees("s", b"state")))
        )
        with transaction.atomic():
            info = save(store)
            assert heard == []
    assert heard == [(info, "default", True)]


def test_a_save_that_is_refused_or_rolled_back_is_not_announced(store, connect_receiver):
    save(store)
    connect_receiver(lambda info, **_: heard.append(info))
    heard = []
    with pytest.raises(StaleCheckpointVersion):
        save(store)
    with suppress(ZeroDivisionError), transaction.atomic():
        save(store, 2)
        raise ZeroDivisionError
    info = save(store, 2)
    assert heard == [info]


def test_a_receiver_that_raises_does_not_fail_the_save(store, connect_receiver, caplog):
    connect_receiver(lambda **_: 1 / 0)
    assert save(store).checkpoint_version == 1
    assert "division by zero" in caplog.text


def test_a_watch_refuses_to_run_inside_a_transaction(store):
    with pytest.raises(RuntimeError, match="inside a transaction"), transaction.atomic():
        next(store.watch("a"))


@pytest.mark.django_db
def test_a_watch_works_inside_a_test_cases_transaction():
    store = ContinuityStore()
    bind(store)
    states = store.watch("a", timeout=LONGEST_WAIT)
    assert next(states) is None
    save(store)
    assert next(states).data == b"state"


def test_a_watch_outlasts_an_outage(store):
    bind(store)
    states = store.watch("a", timeout=LONGEST_WAIT)
    assert next(states) is None
    save(store)
    with ExitStack() as background:
        with database_unreachable():
            state = background.enter_context(in_background(lambda: next(states)))
            time.sleep(1.5)
            assert not state.done()
        assert state.result(LONGEST_WAIT).data == b"state"


def test_load_current_never_gives_the_bytes_of_a_session_that_changed_hands(store, monkeypatch):
    def hand_over_then_load(*arguments):
        monkeypatch.undo()
        store.delete_continuity_record("a", fencing_token=1)
        bind(store, identity="b")
        save(store, identity="b", data=b"secret")
        bind(store, session_id="new")
        save(store, session="new", data=b"own")
        return loading.load(*arguments)

    bind(store)
    monkeypatch.setattr(loading, "load", hand_over_then_load)
    assert store.load_current("a").data == b"own"
