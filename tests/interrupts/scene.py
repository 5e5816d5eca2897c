"""Two held agents, and what must be true of them after any interrupt."""

from contextlib import ExitStack, contextmanager
from itertools import count

from django.contrib.auth.models import Group
from django.db import connection

from tests.support.databases import observer

BOBS = b"bob's memory"


class Scene:
    def __init__(self, backend, alice, bob, other):
        self.backend, self.alice, self.bob, self.other = backend, alice, bob, other
        self._numbers = count()

    def new(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def new_state(self):
        return self.new("alice's memory ").encode()

    def is_stored(self, state):
        return self.other.sees(self.alice.record.session_id, state)

    def has_group(self, name):
        return self.other.scalar(f"SELECT COUNT(*) FROM auth_group WHERE name = '{name}'") == 1

    def check_unharmed(self):
        # These come first: the host's own code must not have to wait for the store's next call.
        self.other.lock_fences()
        assert not [each for each in connection.execute_wrappers if "continuity" in each.__module__]
        Group.objects.create(name=(name := self.new("after ")))
        assert self.has_group(name), "the host's next write is not committed"
        if getattr(connection, "pool", None):
            connection.close()
        assert self.bob.load() == BOBS
        self.alice.save(state := self.new_state())
        assert self.is_stored(state), "an acknowledged save is not committed"
        assert self.alice.load() == state


@contextmanager
def set_scene(backend):
    with ExitStack() as stack:
        alice, bob = (
            stack.enter_context(backend.hold(each, ttl=3600)) for each in ("alice", "bob")
        )
        bob.save(BOBS)
        yield Scene(backend, alice, bob, stack.enter_context(observer()))
