"""What an interrupt leaves behind in the host's own code, which the store cannot clean up."""

import logging
from contextlib import ExitStack

import pytest
from django.db import connection, transaction

from continuity.errors import Unavailable
from continuity.store import ContinuityStore
from tests.support.calls import bind, resolve, save

pytestmark = [pytest.mark.by_database, pytest.mark.by_driver]


def leave_reply_unread(sql):
    """As if the host had been interrupted between sending a query and reading its reply."""
    driver = connection.connection
    if hasattr(driver, "store_result"):
        # mysqlclient sends and waits in one C call, so an interrupt can only come before the rows.
        driver.query(sql.encode())
    else:
        driver._execute_command(3, sql)


@pytest.mark.only_on("mysql")
@pytest.mark.parametrize("reads", ["load", "resolve"])
def test_the_reply_to_an_earlier_query_is_not_taken_for_the_answer(store, reads):
    def read(name):
        found = store.load_session_snapshot(name) if reads == "load" else resolve(store, name)
        return found.identity

    for name in ("alice", "bob"):
        bind(store, identity=name, session_id=name)
        save(store, identity=name, session=name)
    sent = []
    with connection.execute_wrapper(lambda run, *query: sent.append(query[:2]) or run(*query)):
        assert read("alice") == "alice"
    with connection.connection.cursor() as cursor:
        sql = cursor.mogrify(*sent[-1])
    leave_reply_unread(sql)
    assert [read("bob"), read("alice")] == ["bob", "alice"]


@pytest.mark.only_on("mysql")
def test_fenced_does_not_take_an_earlier_reply_for_that_of_its_commit(store):
    def write():
        with store.fenced("a", fencing_token=1):
            save(store)
            leave_reply_unread("SELECT 1")

    with pytest.raises(Unavailable):
        write()
    assert store.load_session_snapshot("s") is None


def errors(caplog):
    return [each.getMessage() for each in caplog.records if each.levelno == logging.ERROR]


def test_a_hold_that_ends_before_the_transaction_of_its_saves_logs_an_error(store, caplog):
    with ExitStack() as later, store.hold("a") as agent:
        later.enter_context(transaction.atomic())
        agent.save(b"not yet stored")
    (message,) = errors(caplog)
    assert "'a' ended inside a transaction" in message


def test_a_hold_that_outlasts_the_transaction_logs_nothing(store, caplog):
    with ExitStack() as later, store.hold("a") as agent:
        with transaction.atomic():
            agent.save(b"stored")
        later.enter_context(transaction.atomic())
    assert errors(caplog) == []


@pytest.mark.django_db
def test_a_hold_inside_a_test_cases_transaction_logs_nothing(caplog):
    with ContinuityStore().hold("a") as agent:
        agent.save(b"state")
    assert errors(caplog) == []
