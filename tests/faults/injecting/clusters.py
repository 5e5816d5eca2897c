"""Faults of a cluster's nodes. Each returns once the cluster is whole again."""

import time

from tests.faults.injecting.processes import Faults, acknowledged
from tests.faults.servers import network
from tests.faults.traffic.caller import TTL
from tests.support.concurrency import eventually


class GaleraFaults(Faults):
    def kinds(self):
        return [self.node_lagging, self.node_killed, self.node_frozen, self.node_cut_off]

    def node_lagging(self):
        with self._any_node().lagging():
            time.sleep(self._random.uniform(2 * TTL, 10 * TTL))

    def node_killed(self):
        with self._in_a_grouped_commit() as victim:
            [node] = [each for each in self._database.nodes if each.port == victim.database["PORT"]]
            node.kill()
        self._stage.await_calls(20, acknowledged)
        node.restart()

    def node_frozen(self):
        """Sometimes freezes the node for so long that the others go on without it."""
        (node := self._any_node()).freeze()
        time.sleep(self._random.uniform(TTL, 10))
        node.thaw()
        self._await_all()

    def node_cut_off(self):
        """Cuts a node off from its peers only, so that its workers go on calling it."""
        with network.cut_off((node := self._any_node()).host, from_workers=False):
            eventually(lambda: node.status("wsrep_ready") == "OFF")
            self._stage.await_calls(20, acknowledged)
        self._await_all()

    def _any_node(self):
        return self._random.choice(self._database.nodes)

    def _await_all(self):
        def is_back(node):
            return node.is_synced() and node.status("wsrep_cluster_size") == "3"

        eventually(lambda: all(map(is_back, self._database.nodes)), every=0.2)


class PatroniFaults(Faults):
    def kinds(self):
        return [self.leader_killed, self.leader_frozen, self.leader_cut_off, self.standby_killed]

    def leader_killed(self):
        old = self._cluster.leader()
        with self._in_a_grouped_commit():
            old.kill()
        self._await_writes_without(old)
        old.start()
        self._cluster.await_health()

    def leader_frozen(self):
        """The old leader's PostgreSQL wakes first, and for a while acts as the primary."""
        (old := self._cluster.leader()).freeze()
        self._await_writes_without(old)
        old.thaw_postgresql()
        self._random.choice(self._deployment.direct_workers).restart()
        time.sleep(3)
        old.thaw()
        self._cluster.await_health()

    def leader_cut_off(self):
        old = self._cluster.leader()
        with network.cut_off(old.host, from_workers=self._random.random() < 0.5):
            self._await_writes_without(old)
        self._cluster.await_health()

    def standby_killed(self):
        standby = eventually(lambda: [n for n in self._cluster.nodes if n.is_a("synchronous")])[0]
        standby.kill()
        self._stage.await_calls(20, acknowledged)
        standby.start()
        self._cluster.await_health()

    @property
    def _cluster(self):
        return self._database.cluster

    def _await_writes_without(self, old):
        self._cluster.await_leader(other_than=old)
        self._stage.await_calls(20, acknowledged)
