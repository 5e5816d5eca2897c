"""Faults of workers and app servers. Each returns once it has been repaired."""

import itertools
import math
import threading
import time
from contextlib import contextmanager, suppress
from operator import length_hint

import msgspec

from continuity.protocol.turns import EndTurns
from devtools.processes import Process
from tests.faults.judging.states import WRITES
from tests.faults.recording import now
from tests.faults.servers.databases import SQLite
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.calls import IDENTITIES
from tests.faults.traffic.messages import InboxWorker
from tests.support import proxy
from tests.support.concurrency import LONGEST_WAIT, eventually

INTERRUPTS = 100
# On a loaded machine, most turns outlast their short leases, so groups are rare.
WAIT_FOR_A_GROUP = 5 * LONGEST_WAIT


def acknowledged(call):
    return call.done and call.name in WRITES


class Faults:
    def __init__(self, database, deployment, stage, random):
        self._database, self._deployment, self._stage = database, deployment, stage
        self._random = random

    def _trap_a_group(self):
        """Returns the worker or app server that has stopped inside a group's transaction."""
        deployment = self._deployment
        deployment.group_trap.set()
        candidates = deployment.app_servers + [
            each for each in deployment.direct_workers if each.role is InboxWorker
        ]
        victim = eventually(
            lambda: next(filter(Process.has_stopped, candidates), None), WAIT_FOR_A_GROUP
        )
        self._stage.note_strike(deployment.group_trap.caught())
        return victim

    @contextmanager
    def _in_a_grouped_commit(self):
        """A server's fault in this block finds a group half done. Others it finds at random."""
        yield (victim := self._trap_a_group())
        victim.thaw()


class ProcessFaults(Faults):
    def kinds(self):
        return [
            *(self.worker_killed, self.worker_killed_in_a_transaction),
            *(self.worker_frozen, self.worker_frozen_in_a_transaction),
            *(self.app_server_killed, self.app_server_killed_in_a_transaction),
            *(self.app_server_frozen, self.app_server_frozen_in_a_transaction),
            *(self.killed_in_a_grouped_commit, self.frozen_in_a_grouped_commit),
            *(self.replies_dropped, self.requests_delivered_late, self.group_unanswered),
            *(self.clock_skewed, self.workers_interrupted, self.worker_frozen_through_a_stop),
        ]

    def workers_interrupted(self):
        for _ in range(INTERRUPTS):
            self._random.choice(self._deployment.workers).interrupt()
            time.sleep(self._random.uniform(0, 0.01))

    def worker_killed(self):
        self._random.choice(self._deployment.workers).restart()

    def worker_killed_in_a_transaction(self):
        self._trap(self._deployment.direct_writers).restart()

    def worker_frozen(self):
        self._freeze(self._random.choice(self._deployment.workers))

    def worker_frozen_in_a_transaction(self):
        self._keep_frozen(self._trap(self._deployment.direct_writers))

    def worker_frozen_through_a_stop(self):
        """The worker wakes in the middle of a turn that has been stopped."""

        def turns_of(worker):
            unended = (call for call in self._stage.calls if call.end == math.inf)
            return [call for call in unended if (call.worker, call.name) == (worker.name, "turn")]

        def has_stopped_a_turn():
            if not turns_of(victim := self._random.choice(workers)):
                return False
            victim.freeze()
            grace = self._random.choice([0, TTL / 2])
            # One is enough, and on SQLite the victim may have the lock.
            stops = [
                stopper.stop(t.identity, t.args["message"], grace) for t in turns_of(victim)[:1]
            ]
            victim.thaw()
            return any(stop.result for stop in stops)

        workers = [each for each in self._deployment.workers if issubclass(each.role, InboxWorker)]
        stopper = self._stage.stopper(self._random)
        eventually(has_stopped_a_turn, WAIT_FOR_A_GROUP)

    def app_server_killed(self):
        self._random.choice(self._deployment.app_servers).restart()

    def app_server_killed_in_a_transaction(self):
        self._trap(self._deployment.app_servers).restart()

    def app_server_frozen(self):
        self._freeze(self._random.choice(self._deployment.app_servers))

    def app_server_frozen_in_a_transaction(self):
        self._keep_frozen(self._trap(self._deployment.app_servers))

    def killed_in_a_grouped_commit(self):
        self._trap_a_group().restart()

    def frozen_in_a_grouped_commit(self):
        victim = self._trap_a_group()
        if isinstance(self._database, SQLite):
            self._await_refusals_only()
        else:
            # STALL_TIMEOUT has to free the group's identities.
            locked = dict(self._deployment.group_trap.caught())
            self._stage.await_calls(1, lambda call: call.name == "turn" and call.identity in locked)
        victim.thaw()

    def group_unanswered(self):
        """The reply to a group is lost, or its request arrives after the worker has repeated it."""

        def spoil_if_a_group(server, request):
            attempts = _attempts_in(request)
            is_group = len(attempts) > 1
            if not ((is_group or now() > any_turn_from) and spoilt.acquire(blocking=False)):
                return proxy.forward(server, request)
            if is_group:
                self._stage.note_strike(attempts)
            return fault(server, request)

        late = _deliver_after(self._random.uniform(0, 3 * TTL))
        fault = self._random.choice([proxy.drop_reply, proxy.cut_reply, late])
        # On a loaded machine, the workers over HTTP may form no group. A single turn then does.
        spoilt, any_turn_from = threading.Lock(), now() + LONGEST_WAIT / 3
        faults = itertools.repeat(spoil_if_a_group)
        unspoilt = itertools.takewhile(lambda _: not spoilt.locked(), faults)
        self._deployment.proxy.on(f"^POST .*/{EndTurns.route.path} ", unspoilt)
        eventually(spoilt.locked, WAIT_FOR_A_GROUP)

    def replies_dropped(self):
        self._spoil_writes(self._random.choices([proxy.drop_reply, proxy.cut_reply], k=6))

    def requests_delivered_late(self):
        self._spoil_writes([_deliver_after(self._random.uniform(0, 3 * TTL)) for _ in range(6)])

    def clock_skewed(self):
        """The clock stays wrong until that worker is killed or skewed again."""
        seconds = self._random.choice([-1, 1]) * self._random.choice([1, 180, 86_400])
        self._random.choice(self._deployment.direct_workers).skew_clock(seconds)
        self._random.choice(self._deployment.workers).skew_clock(-seconds)

    def _freeze(self, victim):
        victim.freeze()
        time.sleep(self._random.uniform(TTL, 3 * TTL))
        self._stage.await_calls(10)
        victim.thaw()

    def _trap(self, candidates):
        """Moves on from a process that locks nothing, as a sender does while it only waits."""

        def has_sprung():
            nonlocal victim, move_on_at
            if time.monotonic() > move_on_at:
                # A process removes its trap just before it stops.
                with suppress(FileNotFoundError):
                    victim.trap.unlink()
                    victim, move_on_at = set_trap()
            return victim.has_stopped()

        def set_trap():
            (chosen := self._random.choice(candidates)).trap.touch()
            return chosen, time.monotonic() + LONGEST_WAIT / 6

        victim, move_on_at = set_trap()
        eventually(has_sprung)
        return victim

    def _keep_frozen(self, victim):
        if not isinstance(self._database, SQLite):
            # STALL_TIMEOUT has to free whichever identity it has locked.
            self._stage.await_grants(IDENTITIES)
        else:
            self._await_refusals_only()
        victim.thaw()

    def _await_refusals_only(self):
        since = now()
        self._stage.await_calls(3, lambda call: call.error == "unavailable")
        passed = [call for call in self._stage.calls if call.start > since and acknowledged(call)]
        assert not passed, f"A write got past SQLite's lock: {passed[0]}"

    def _spoil_writes(self, faults):
        pending = iter(faults)
        self._deployment.proxy.on("^(PUT|DELETE|POST)", pending)
        eventually(lambda: not length_hint(pending))


def _attempts_in(request):
    turns = msgspec.msgpack.decode(request.body)["turns"]
    return [[each["identity"], each["fencing_token"]] for each in turns]


def _deliver_after(seconds):
    """The client sees its connection break, and has moved on by the time its request arrives."""

    def deliver(*arguments):
        with suppress(OSError):
            proxy.forward(*arguments)

    def fault(*arguments):
        threading.Timer(seconds, deliver, arguments).start()
        return proxy.drop_request(*arguments)

    return fault
