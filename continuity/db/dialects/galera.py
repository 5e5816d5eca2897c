"""A node of a MariaDB Galera cluster. It shares no row locks or clock, and it may lag behind."""

import hashlib
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

from django import db
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model

from continuity.conf import config
from continuity.db.dialects.base import Finding, Risk
from continuity.db.dialects.mariadb import MariaDB

# Waits until the node has applied all that the cluster has committed, unless a transaction is open.
CAUGHT_UP = "SET STATEMENT wsrep_sync_wait = 1, wsrep_dirty_reads = 0 FOR"
NODE = "CONCAT_WS('/', @@hostname, @@port, @@wsrep_node_name, @@wsrep_node_address)"
POSITION = "SHOW STATUS LIKE 'wsrep_last_committed'"
# Any other statement counts as a write. These inserts create a fence, or note a lease's expiry.
NEEDS_NO_FENCE = re.compile(
    r"\s*(SELECT|SAVEPOINT|ROLLBACK|RELEASE|INSERT INTO `?continuity_(fence|observedlease))\b"
)
NOT_READY, WAIT_FAILED = 1047, 1205
# In seconds.
POLL_EVERY = 0.01


class Galera(MariaDB):
    has_several_primaries = True

    def is_in_use(self) -> bool:
        return bool(self._variable("wsrep_on"))

    def catch_up(self) -> None:
        try:
            asked = f"{NODE}, @@in_transaction, @@wsrep_on"
            node, is_in_transaction, replicates = self._ask(asked, CAUGHT_UP)
            if is_in_transaction:
                self._wait_until_applied(self._position_of_cluster())
        except db.OperationalError as error:
            if error.args[:1] != (WAIT_FAILED,):
                raise
            # Report an outage, not a lock timeout: a new connection may reach a working node.
            raise _not_synced() from None
        if not replicates:
            raise ImproperlyConfigured(
                "This connection has wsrep_on = OFF, so no other node would get its writes."
            )
        self.node = hashlib.sha256(node.encode()).hexdigest()[:16]

    def watch_for_writes(self) -> Callable[[], bool]:
        def stop() -> bool:
            self._remove_wrapper(self._notice_write)
            return self._has_written

        self._has_written = False
        self.connection.execute_wrappers.append(self._notice_write)
        return stop

    def remove_wrappers(self) -> None:
        super().remove_wrappers()
        self._remove_wrapper(self._notice_write)

    def rewrite(self, model: type[Model], counter: str, keys: Sequence[str]) -> None:
        # Add 1 and subtract it again, because an UPDATE that changes no value is not replicated.
        quote = self.connection.ops.quote_name
        table, key = quote(model._meta.db_table), quote(str(model._meta.pk.column))
        for sign in "+-":
            self._execute(
                f"UPDATE {table} SET {quote(counter)} = {quote(counter)} {sign} 1 "
                f"WHERE {key} IN ({', '.join(['%s'] * len(keys))})",
                keys,
            )

    def is_still_member(self) -> bool:
        self._fetch(f"{CAUGHT_UP} SELECT 1")
        return True

    def _notice_write(self, execute: Callable[..., object], sql: str, *arguments: object) -> object:
        self._has_written |= not NEEDS_NO_FENCE.match(sql)
        return execute(sql, *arguments)

    def _cluster_findings(self) -> Iterator[Finding]:
        options = self._variable("wsrep_provider_options") or ""
        for name in re.findall(r"(pc\.ignore_(?:sb|quorum)) = (?:true|yes|on|1)", options.lower()):
            cause = f"{name} lets both halves of a split cluster write"
            yield Finding(Risk.OTHER_WRITERS, cause, f"Set {name} = false.")

    def _position_of_cluster(self) -> int:
        """Uses a second connection, because wsrep_sync_wait does nothing in a transaction."""
        connection: Any = self.connection
        timeouts = dict.fromkeys(self.timeout_options, math.ceil(config().longest_attempt))
        with (
            connection.wrap_database_errors,
            closing(
                connection.get_new_connection(timeouts | connection.get_connection_params())
            ) as other,
        ):
            cursor = other.cursor()
            cursor.execute(f"{CAUGHT_UP} SELECT 1")
            cursor.execute(POSITION)
            return int(cursor.fetchone()[1])

    def _wait_until_applied(self, position: int) -> None:
        """Needed because a load balancer may have sent the second connection to another node."""
        give_up_at = time.monotonic() + config().longest_attempt
        while int(self._fetch(POSITION)[1]) < position:
            if time.monotonic() > give_up_at:
                raise _not_synced()
            time.sleep(POLL_EVERY)


def _not_synced() -> db.OperationalError:
    return db.OperationalError(NOT_READY, "The node is cut off from its cluster, or far behind.")
