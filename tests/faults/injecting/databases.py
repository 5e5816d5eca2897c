"""Faults of each database. Each returns once it has been repaired."""

import os
import time

from tests.faults.injecting.processes import Faults
from tests.faults.judging.states import Binding
from tests.faults.recording import now
from tests.faults.servers import network
from tests.faults.traffic.caller import TTL
from tests.support.concurrency import eventually

BALLAST = "ballast"
# In seconds. Longer than CALL_TIMEOUT.
LONGEST_SILENCE = 3


class SQLiteFaults(Faults):
    def kinds(self):
        return [self.disk_full, self.database_killed]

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
        victims = self._deployment.direct_workers + self._deployment.app_servers
        self._trap_a_group()
        for step in ("freeze", "kill", "start"):
            for victim in victims:
                getattr(victim, step)()


class ServerFaults(SQLiteFaults):
    def kinds(self):
        return [*super().kinds(), self.database_frozen, self.database_cut_off]

    def database_killed(self):
        with self._in_a_grouped_commit():
            self._database.server.kill()
        self._database.server.start()

    def database_frozen(self):
        self._database.server.freeze()
        self._keep_silent()
        self._database.server.thaw()

    def database_cut_off(self):
        with network.cut_off(self._database.host):
            self._keep_silent()

    def _keep_silent(self):
        time.sleep(self._random.uniform(TTL, LONGEST_SILENCE))


class PostgreSQLFaults(ServerFaults):
    def kinds(self):
        return [*super().kinds(), self.pooler_killed, self.standby_promoted, self.standby_cut_off]

    def database_killed(self):
        super().database_killed()
        self._database.await_standby()

    def standby_cut_off(self):
        with network.cut_off(self._database.standby_host):
            self._keep_silent()

    def pooler_killed(self):
        self._database.pooler.restart()

    def standby_promoted(self):
        """The standby misses the primary's last moments, so only waiting for it saves a write."""
        self._database.standby.kill()
        time.sleep(self._random.uniform(0, 2 * TTL))
        self._database.server.kill()
        self._database.standby.start()
        self._database.promote_standby()
