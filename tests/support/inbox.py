"""Handlers and workers for the inbox's tests. They default to identity "a"."""

from contextlib import contextmanager
from functools import partial

from continuity import testing
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import Claim, HandlerOptions, PromoteTimers
from continuity.protocol.turns import EndTurn
from tests.support.concurrency import LONGEST_WAIT, in_background


def append(turn):
    turn.save((turn.load() or b"") + turn.message.data)
    return turn.message.data.upper()


def fail(turn):
    turn.save(b"never stored")
    raise ValueError("boom")


def send(inbox, *names, identity="a", **options):
    """Each name is a message's id and its data."""
    return [inbox.send(identity, name.encode(), message_id=name, **options) for name in names]


def state_of(store, identity="a"):
    return (snapshot := store.load_current(identity)) and snapshot.data


def states(inbox, identity="a"):
    return {each.message_id: each.state for each in inbox.list_messages(identity=identity)}


def ended(inbox, message_id, identity="a"):
    message = inbox.get(identity, message_id, wait=LONGEST_WAIT)
    assert message.state not in ("waiting", "running"), "it never ended"
    return message


def claim(
    backend, holder="a worker that dies", *, ttl_ms=3_600_000, attempts=12, prefix="", limit=1
):
    backend_of(backend).run(PromoteTimers())
    return backend_of(backend).run(Claim(holder, [HandlerOptions(prefix, attempts, ttl_ms)], limit))


def ending(outcome, identity="a", message_id="m", token=1, attempts=12):
    return EndTurn(identity, message_id, token, HandlerOptions("", attempts), outcome)


@contextmanager
def working(inbox, **options):
    with in_background(partial(inbox.run, **options)) as worker:
        try:
            yield worker
        finally:
            inbox.stop()


def attempt_twice(inbox):
    inbox.drain()
    testing.make_due("a")
    inbox.drain()


def in_attempts(inbox, *programs, more=()):
    """Runs one program in each attempt at "m", of which the last commits. Returns their results."""

    @inbox.handler("a")
    def handle(turn):
        results.append(programs[turn.message.attempts - 1](turn))
        if len(results) < len(programs):
            fail(turn)

    results = []
    send(inbox, "m", *more)
    for _ in programs:
        testing.make_due("a")
        inbox.drain()
    assert (message := inbox.get("a", "m")).state == "done", message.error
    return results
