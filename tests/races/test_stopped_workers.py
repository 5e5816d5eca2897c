"""A stop holds against a worker process that is frozen or killed."""

import os
import signal
from functools import partial

import pytest
from django.contrib.auth.models import Group

from continuity.client import ContinuityClient
from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox, stop_listener
from continuity.models import MessagePart, PendingStop
from continuity.store import ContinuityStore
from tests.support.concurrency import LONGEST_WAIT, other_process
from tests.support.inbox import append, ended, send, state_of, states, working
from tests.support.servers import api_url
from tests.support.stops import LONG, abandoned_steps, outcomes

pytestmark = [pytest.mark.by_database, pytest.mark.slow]


def work_on_after_a_freeze(server, hears, pipe):
    """Sends the names of the changes that were refused."""

    def wait(key):
        pipe.send("in a step")
        pipe.recv()

    def write_row(turn):
        with store.fenced("a", fencing_token=turn.fencing_token):
            Group.objects.create(name="late")

    def handle(turn):
        turn.save(b"late")
        turn.send("b", b"late")
        changes = {
            "step": partial(turn.step, "frozen", lambda key: (wait(key), turn.emit(b"late"))),
            "next step": partial(turn.step, "next", lambda key: Group.objects.create(name=key).pk),
            "take": turn.take_more,
            "row": partial(write_row, turn),
            "commit": turn.commit,
        }
        for name, change in changes.items():
            try:
                change()
            except StaleFencingToken:
                refused.append(name)

    store, refused = ContinuityStore(), []
    inbox = Inbox(ContinuityClient(*server) if server else store)
    inbox.handler("a", ttl=LONG)(handle)
    # Without its listener, only the store stands between the worker and the data.
    if not hears:
        stop_listener.StopListener._run = lambda self: None
    inbox.drain()
    pipe.send(refused)


def received(pipe):
    assert pipe.poll(LONGEST_WAIT)
    return pipe.recv()


@pytest.mark.parametrize(
    ("where", "hears", "grace"),
    [("store", False, 0), ("store", False, 0.2), ("store", True, 0.2), ("client", False, 0.2)],
)
def test_nothing_of_a_frozen_workers_turn_takes_effect_after_its_stop(
    request, store, api_token, where, hears, grace
):
    inbox = Inbox(store)
    inbox.handler("a")(append)
    send(inbox, "m", "next")
    server = None
    if where == "client":
        server = api_url(request.getfixturevalue("port_of")("gunicorn")), api_token

    with other_process(partial(work_on_after_a_freeze, server, hears)) as (pid, pipe):
        assert received(pipe) == "in a step"
        os.kill(pid, signal.SIGSTOP)
        assert inbox.interrupt("a", grace=grace) is True
        with working(inbox):
            assert ended(inbox, "next").state == "done"
        os.kill(pid, signal.SIGCONT)
        pipe.send("go on")
        assert received(pipe) == ["step", "next step", "take", "row", "commit"]

    assert (states(inbox), states(inbox, "b")) == ({"m": "cancelled", "next": "done"}, {})
    assert (state_of(store), Group.objects.count()) == (b"next", 0)
    assert [each.kind for each in inbox.stream("a", "m")] == ["end"]
    assert not MessagePart.objects.filter(slot__regex="^(stream|step):")
    assert (outcomes(inbox), abandoned_steps(store)) == (["cancelled"], ["frozen"])
    assert not PendingStop.objects.exists()


def die_on_interrupt(pipe):
    inbox = Inbox(ContinuityStore())

    @inbox.handler("a", ttl=2)
    def handle(turn):
        pipe.send("begun")
        turn.interrupted.wait(LONGEST_WAIT)
        os.kill(os.getpid(), signal.SIGKILL)

    inbox.drain()


def test_a_message_whose_worker_dies_within_the_grace_is_not_run_again(store):
    inbox = Inbox(store)
    inbox.handler("a")(append)
    send(inbox, "m", "next")

    with other_process(die_on_interrupt) as (_, pipe):
        assert received(pipe) == "begun"
        inbox.interrupt("a", grace=LONG)
        with working(inbox):
            ended(inbox, "next")

    assert (states(inbox), state_of(store)) == ({"m": "cancelled", "next": "done"}, b"next")
