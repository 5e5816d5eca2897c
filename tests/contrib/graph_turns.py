"""Turns that run a graph, written once for run_turn() and arun_turn()."""

import pytest

from continuity import testing
from continuity.contrib.langgraph import ContinuitySaver, arun_turn, run_turn
from continuity.inbox import Inbox
from tests.contrib.graphs import IDENTITY
from tests.support.inbox import send

TAKE = object()


class Flaky(Exception):
    pass


class Chat:
    """A script is a generator that takes the turn. It yields a run's input, or TAKE."""

    def __init__(self, backend, is_async):
        self.backend, self.is_async = backend, is_async
        self.saver, self.inbox = ContinuitySaver(backend=backend), Inbox(backend)
        self.failed = set()

    def fail_once(self, *place):
        if place not in self.failed:
            self.failed.add(place)
            raise Flaky(place)

    def handle(self, graph, script, attempts=12, **options):
        def handle(turn):
            steps, outcome = script(turn), None
            while (given := advance(steps, outcome)) is not steps:
                try:
                    taken = given is TAKE
                    outcome = turn.take_more() if taken else run_turn(graph, turn, given, **options)
                except Exception as error:
                    outcome = error

        async def ahandle(turn):
            steps, outcome = script(turn), None
            while (given := advance(steps, outcome)) is not steps:
                try:
                    taken = given is TAKE
                    outcome = await (
                        turn.atake_more() if taken else arun_turn(graph, turn, given, **options)
                    )
                except Exception as error:
                    outcome = error

        self.inbox = Inbox(self.backend)
        self.inbox.handler(IDENTITY, attempts=attempts)(ahandle if self.is_async else handle)

    def attempt(self, *names):
        """Sends these messages, and runs the attempts that are due."""
        send(self.inbox, *names, identity=IDENTITY)
        testing.make_due(IDENTITY)
        self.inbox.drain(IDENTITY)

    def finish(self, *names):
        """Sends these messages, runs attempts until all have ended, and returns their states."""
        self.attempt(*names)
        while any(self.inbox.list_messages(identity=IDENTITY, state="waiting")):
            error = next(self.inbox.list_messages(identity=IDENTITY, state="waiting")).error
            assert not error or "Flaky" in error, error
            self.attempt()
        return [self.inbox.get(IDENTITY, name).state for name in names]

    def sent(self, identity="outside"):
        listed = self.inbox.list_messages(identity=identity, state="waiting")
        return [self.inbox.get(identity, each.message_id).data.decode() for each in listed]


def advance(steps, outcome):
    try:
        return steps.throw(outcome) if isinstance(outcome, Exception) else steps.send(outcome)
    except StopIteration:
        return steps


class Ledger(dict):
    """Pays once for each key."""

    calls = 0

    def pay(self, key, order):
        self.calls += 1
        return f"paid {self.setdefault(key, order)}"

    @property
    def orders(self):
        return sorted(self.values())


# These narrow the fixture `chat`, which otherwise runs a test in all four setups.
in_two_setups = pytest.mark.parametrize("chat", ["store-sync", "client-async"], indirect=True)
in_one_setup = pytest.mark.parametrize("chat", ["store-sync"], indirect=True)
