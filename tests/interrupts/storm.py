"""storm.py signals|gevent COUNT - interrupts calls at random moments until that many were hit."""

import sys

if sys.argv[1:2] == ["gevent"]:
    from gevent import monkey

    monkey.patch_all()

import random
import signal
import time
from contextlib import contextmanager

import django
from django.db import connection

from tests.interrupts.injector import INTERRUPTS

chance = random.Random(12)


@contextmanager
def signal_after(seconds):
    def handle(*_):
        raise chance.choice(INTERRUPTS)

    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def switch_at_each_query(execute, *arguments):
    """A gevent.Timeout is raised only where greenlets switch, which a driver in C never does."""
    time.sleep(0.0001)
    return execute(*arguments)


def storm(interrupt_after, kinds, wanted):
    from django.contrib.auth.models import Group

    from continuity.models import Lease
    from continuity.store import ContinuityStore
    from tests.interrupts.scene import set_scene
    from tests.support.concurrency import eventually

    def save(state):
        scene.alice.save(state)

    def load(state):
        assert scene.alice.load().startswith(b"alice")

    def save_fenced(state):
        with store.fenced("alice", fencing_token=scene.alice.fencing_token):
            Group.objects.create(name=state.hex())
            scene.alice.save(state)

    def hold(state):
        with store.hold(scene.new("carol"), ttl=3) as agent:
            agent.load()

    store, takes, interrupts, kept_alive = ContinuityStore(), {}, 0, []
    with set_scene(store) as scene:
        for call in [save, load, save_fenced, hold] * 2:
            started = time.monotonic()
            call(scene.new_state())
            takes[call] = time.monotonic() - started
        while interrupts < wanted:
            call, state, acknowledged = chance.choice(list(takes)), scene.new_state(), False
            try:
                with interrupt_after(chance.uniform(0.00001, takes[call])):
                    call(state)
                    acknowledged = call in (save, save_fenced)
            except kinds as interrupt:
                interrupts += 1
                kept_alive = [*kept_alive[-20:], interrupt]
            # Waits for a commit that was on its way.
            scene.other.lock_fences()
            assert scene.is_stored(state) or not acknowledged
            assert scene.has_group(state.hex()) == (scene.is_stored(state) and call is save_fenced)
            scene.check_unharmed()
        eventually(lambda: not Lease.objects.filter(identity__contains="carol", live=True))
    print(interrupts, "interrupts did no harm")


if __name__ == "__main__":
    django.setup()
    if sys.argv[1] == "gevent":
        import gevent

        connection.execute_wrappers.append(switch_at_each_query)
        storm(gevent.Timeout, gevent.Timeout, int(sys.argv[2]))
    else:
        storm(signal_after, INTERRUPTS, int(sys.argv[2]))
