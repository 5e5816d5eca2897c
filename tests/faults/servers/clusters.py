"""The clusters, with each node on a machine of its own."""

import os
from contextlib import ExitStack

from tests.clusters import galera
from tests.clusters.patroni import patroni_cluster
from tests.faults.servers import network
from tests.faults.servers.databases import Database, with_pool

# The sandbox ends the servers.
_running = ExitStack()


class Galera(Database):
    def start(self):
        hosts = [network.new_host() for _ in range(3)]
        self.nodes = _running.enter_context(galera.cluster(self._logs, hosts))
        return self.nodes[0].url

    def version(self):
        [(version,)] = self.nodes[0].sql("SELECT VERSION()")
        return f"Galera on MariaDB {version.partition('-')[0]}"

    def worker_settings(self, number):
        node = self.nodes[number % len(self.nodes)]
        return {"HOST": node.host.address, "PORT": node.port}

    def app_server_settings(self, number):
        return self.worker_settings(number + 1)


class Patroni(Database):
    def start(self):
        hosts = [network.new_host() for _ in range(4)]
        self.cluster = _running.enter_context(patroni_cluster(self._logs, hosts))
        os.environ.update(self.cluster.django_environment)
        return os.environ["DATABASE_URL"]

    def version(self):
        [(version,)] = self.cluster.sql("SHOW server_version")
        return f"Patroni on PostgreSQL {version.split()[0]}"

    def worker_settings(self, number):
        return with_pool() if number % 2 else {}
