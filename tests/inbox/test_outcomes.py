"""Fail, RetryLater, and the table of a message's states."""

import asyncio
import logging
import pickle
import re
from datetime import timedelta
from pathlib import Path

import pytest

from continuity import testing
from continuity.db.transactions import Database
from continuity.errors import InvalidRequest
from continuity.inbox import Fail, Inbox, RetryLater
from continuity.store.messages import rows
from continuity.store.messages.states import TRANSITIONS
from tests.factories import AccessGrantFactory, TokenFactory
from tests.support.concurrency import eventually
from tests.support.inbox import append, ended, send, state_of, states, working

pytestmark = pytest.mark.by_database


def raising(error, on=b"bad"):
    def handle(turn):
        if turn.message.data != on:
            return append(turn)
        turn.save(b"never stored")
        turn.send("b", b"never sent")
        raise error

    return handle


def test_fail_ends_the_message_at_once_and_the_next_message_runs(inbox, store):
    inbox.handler("a")(raising(Fail("against the policy")))
    send(inbox, "bad", "next")
    assert inbox.drain() == 2
    bad = inbox.get("a", "bad")
    assert (bad.state, bad.attempts, bad.error) == ("failed", 1, "against the policy")
    assert (state_of(store), states(inbox, "b")) == (b"next", {})
    assert len(list(store.list_events(kind="message_failed"))) == 1


def test_retry_later_spends_no_attempt_and_the_message_stays_first(inbox, store, caplog):
    caplog.set_level(logging.INFO, "continuity")
    inbox.handler("a", attempts=1)(raising(RetryLater(after=timedelta(hours=1))))
    send(inbox, "bad", "next")
    for _ in range(3):
        testing.make_due("a")
        assert inbox.drain() == 1
    bad = inbox.get("a", "bad")
    assert (bad.state, bad.attempts, bad.error) == ("waiting", 0, None)
    assert timedelta(hours=1) <= bad.due_at - bad.sent_at < timedelta(hours=1, minutes=1)
    assert (state_of(store), states(inbox, "b"), list(store.list_leases())) == (None, {}, [])
    assert (inbox.list_pauses(), "postponed after" in caplog.text) == ([], True)


def test_a_worker_runs_a_postponed_message_when_its_time_has_come(inbox):
    @inbox.handler("", attempts=1)
    async def handle(turn):
        seen.append(turn)
        if len(seen) < 3:
            raise RetryLater(0.1)
        return "café"

    seen = []
    send(inbox, "m")
    with working(inbox):
        message = ended(inbox, "m")
    assert (message.state, message.attempts, message.result) == ("done", 1, "café".encode())


def test_retry_later_with_pause_rests_the_handlers_prefix_and_no_other(inbox):
    inbox.handler("job:")(raising(RetryLater(3600, pause=True)))
    inbox.handler("chat:")(append)
    send(inbox, "bad", identity="job:1")
    assert inbox.drain() == 1
    send(inbox, "m", identity="job:2")
    send(inbox, "m", identity="chat:1")
    assert (inbox.drain(), states(inbox, "job:2")) == (1, {"m": "waiting"})
    inbox.resume("job:")
    assert (inbox.drain(), states(inbox, "job:1")) == (1, {"bad": "waiting"})


def test_retry_later_never_shortens_an_operators_pause(local):
    @local.handler("")
    def handle(turn):
        local.pause("")
        raise RetryLater(0, pause=True)

    send(local, "m")
    assert (local.drain(), [each.until for each in local.list_pauses()]) == (1, [None])


@pytest.mark.http
def test_a_tenants_retry_later_pauses_only_what_the_tenant_may_write(local, connect, port_of):
    token = TokenFactory(user=AccessGrantFactory(prefix="job:acme:", level="write").user)
    tenant = Inbox(connect(port_of("gunicorn"), token.key))
    tenant.handler("job:")(raising(RetryLater(3600, pause=True)))
    send(tenant, "bad", identity="job:acme:1")
    with working(tenant):
        eventually(local.list_pauses)
    assert [each.prefix for each in local.list_pauses()] == ["job:acme:"]


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([ValueError(), Fail("no")], ("failed", 1, "no")),
        ([RetryLater(3600), Fail("no")], ("failed", 1, "no")),
        ([ValueError(), RetryLater(3600)], ("waiting", 0, None)),
    ],
)
def test_outcomes_count_inside_nested_exception_groups(local, errors, expected):
    async def throw(error):
        raise error

    @local.handler("")
    async def handle(turn):
        async with asyncio.TaskGroup() as outer:
            outer.create_task(throw(ExceptionGroup("tools", errors)))

    send(local, "m")
    local.drain()
    message = local.get("a", "m")
    assert (message.state, message.attempts, message.error) == expected


@pytest.mark.parametrize("handler", [lambda turn: {"a": 1}, lambda turn: turn.commit(7)])
def test_a_result_of_the_wrong_type_fails_at_once(local, handler):
    local.handler("")(handler)
    send(local, "m")
    local.drain()
    message = local.get("a", "m")
    assert (message.state, message.attempts) == ("failed", 1)
    assert message.error.startswith("result must be bytes or a string")


def test_our_other_errors_are_retried(local):
    local.handler("")(lambda turn: turn.send("no/identity", b""))
    send(local, "m")
    local.drain()
    assert (local.get("a", "m").state, local.get("a", "m").attempts) == ("waiting", 1)


@pytest.mark.parametrize("after", [-1, "30", float("nan"), float("inf")])
def test_a_bad_retry_later_names_its_argument(after):
    with pytest.raises(InvalidRequest, match="after"):
        RetryLater(after)


def test_retry_later_survives_the_pickling_of_a_process_pool():
    copied = pickle.loads(pickle.dumps(RetryLater(after=7, pause=True)))
    assert (copied.after, copied.pause) == (7, True)


def test_a_change_of_state_that_is_not_in_the_table_is_refused(local):
    send(local, "m")
    with pytest.raises(RuntimeError, match="waiting cannot become done"):
        Database("default").write(lambda t: rows.update(t, rows.find(t, "a", "m"), state="done"))
    assert states(local) == {"m": "waiting"}


def test_the_manual_lists_exactly_the_changes_of_state_that_are_allowed():
    page = (Path(__file__).parents[2] / "docs/inbox.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \| `(\w+)` \|", page, re.MULTILINE)) == TRANSITIONS
