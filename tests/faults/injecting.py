"""The faults. Each strikes while the workers run, and returns once it has been repaired."""

import os
import threading
import time
from contextlib import suppress
from operator import length_hint

from tests.faults.judging.states import WRITES, Binding
from tests.faults.recording import now
from tests.faults.servers.databases import PostgreSQL
from tests.faults.traffic.caller import TTL
from tests.faults.traffic.calls import IDENTITIES
from tests.support import proxy
from tests.support.concurrency import eventually

BALLAST = "ballast"


def acknowledged(call):
    return call.done and call.name in WRITES


class Faults:
    def __init__(self, database, cluster, stage, random):
        self._database, self._cluster, self._stage = database, cluster, stage
        self._random = random

    def kinds(self):
        kinds = [
            *(self.worker_killed, self.worker_killed_in_a_transaction),
            *(self.worker_frozen, self.worker_frozen_in_a_transaction),
            *(self.app_server_killed, self.app_server_killed_in_a_transaction),
            *(self.app_server_frozen, self.app_server_frozen_in_a_transaction),
            *(self.replies_dropped, self.requests_delivered_late),
            *(self.clock_skewed, self.disk_full, self.database_killed),
        ]
        if isinstance(self._database, PostgreSQL):
            kinds += [self.pooler_killed, self.standby_promoted]
        return kinds

    def worker_killed(self):
        self._random.choice(self._cluster.workers).restart()

    def worker_killed_in_a_transaction(self):
        self._trap(self._cluster.direct_workers).restart()

    def worker_frozen(self):
        self._freeze(self._random.choice(self._cluster.workers))

    def worker_frozen_in_a_transaction(self):
        self._keep_frozen(self._trap(self._cluster.direct_workers))

    def app_server_killed(self):
        self._random.choice(self._cluster.app_servers).restart()

    def app_server_killed_in_a_transaction(self):
        self._trap(self._cluster.app_servers).restart()

    def app_server_frozen(self):
        self._freeze(self._random.choice(self._cluster.app_servers))

    def app_server_frozen_in_a_transaction(self):
        self._keep_frozen(self._trap(self._cluster.app_servers))

    def replies_dropped(self):
        self._spoil_writes(self._random.choices([proxy.drop_reply, proxy.cut_reply], k=6))

    def requests_delivered_late(self):
        self._spoil_writes([_deliver_after(self._random.uniform(0, 3 * TTL)) for _ in range(6)])

    def clock_skewed(self):
        """It stays wrong until that worker is killed or skewed again."""
        seconds = self._random.choice([-1, 1]) * self._random.choice([1, 180, 86_400])
        self._random.choice(self._cluster.direct_workers).skew_clock(seconds)
        self._random.choice(self._cluster.workers).skew_clock(-seconds)

    def disk_full(self):
        """Large saves use up the room that is left inside the database's own files."""
        auditor, database = self._stage.auditor, self._database
        token = eventually(lambda: auditor.acquire(BALLAST).result)

        def out_of_space():
            at = Binding("", f"{BALLAST}:{now()}", 0, 1)
            call = auditor.save(BALLAST, token, at, os.urandom(2**19))
            return database.no_space in call.detail or database.has_exited()

        with database.disk.full():
            eventually(out_of_space)
            self._stage.await_calls(40)

    def database_killed(self):
        """SQLite has no server: it is in every process that has the file open."""
        server = self._database.server
        victims = [server] if server else self._cluster.direct_workers + self._cluster.app_servers
        for step in ("freeze", "kill", "start"):
            for victim in victims:
                getattr(victim, step)()
        if isinstance(self._database, PostgreSQL):
            self._database.await_standby()

    def pooler_killed(self):
        self._database.pooler.restart()

    def standby_promoted(self):
        """The standby misses the primary's last moments, so only waiting for it saves a write."""
        self._database.standby.kill()
        time.sleep(self._random.uniform(0, 2 * TTL))
        self._database.server.kill()
        self._database.standby.start()
        self._database.promote_standby()

    def _freeze(self, victim):
        victim.freeze()
        time.sleep(self._random.uniform(TTL, 3 * TTL))
        self._stage.await_calls(10)
        victim.thaw()

    def _trap(self, candidates):
        victim = self._random.choice(candidates)
        victim.trap.touch()
        eventually(victim.has_stopped)
        return victim

    def _keep_frozen(self, victim):
        if self._database.server:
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
        self._cluster.proxy.on("^(PUT|DELETE)|leases/", pending)
        eventually(lambda: not length_hint(pending))


def _deliver_after(seconds):
    """The client sees its connection break, and has moved on by the time its request arrives."""

    def deliver(*arguments):
        with suppress(OSError):
            proxy.forward(*arguments)

    def fault(*arguments):
        threading.Timer(seconds, deliver, arguments).start()
        return proxy.drop_request(*arguments)

    return fault
