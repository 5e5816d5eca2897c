from collections.abc import Callable, Iterator

from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.db.dialects.base import Finding
from continuity.db.dialects.mysql import MySQL


class MariaDB(MySQL):
    collation = "utf8mb4_nopad_bin"
    idle_timeout = "idle_transaction_timeout"

    @staticmethod
    def recognises(connection: BaseDatabaseWrapper) -> bool:
        return bool(getattr(connection, "mysql_is_mariadb", False))

    def _bounded(self, execute: Callable[..., object], sql: str, *arguments: object) -> object:
        limit = f"SET STATEMENT max_statement_time = {self._longest_statement:.3f}"
        return execute(f"{limit} FOR {sql}", *arguments)

    def _wanted_settings(self) -> dict[str, int]:
        # A long IN list would become a join, which locks rows in any order.
        return super()._wanted_settings() | {"in_predicate_conversion_threshold": 0}

    def _is_replica(self) -> bool:
        return int(self._fetch("SHOW GLOBAL STATUS LIKE 'Slaves_running'")[1]) > 0

    def _cluster_findings(self) -> Iterator[Finding]:
        return iter(())
