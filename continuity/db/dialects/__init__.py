"""Everything that differs between the supported databases, and the registry that finds it."""

from django.core.exceptions import ImproperlyConfigured
from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.db.dialects.base import Dialect
from continuity.db.dialects.galera import Galera
from continuity.db.dialects.group_replication import GroupMember
from continuity.db.dialects.mariadb import MariaDB
from continuity.db.dialects.mysql import MySQL
from continuity.db.dialects.postgresql import PostgreSQL
from continuity.db.dialects.sqlite import SQLite

# By Django's vendor. A connection gets the last dialect that recognises its server.
_DIALECTS: dict[str, list[type[Dialect]]] = {
    "sqlite": [SQLite],
    "postgresql": [PostgreSQL],
    "mysql": [MySQL, MariaDB],
}
_IN_A_CLUSTER: dict[type[Dialect], type[Dialect]] = {MySQL: GroupMember, MariaDB: Galera}


def is_supported(connection: BaseDatabaseWrapper) -> bool:
    return connection.vendor in _DIALECTS


def family_of(connection: BaseDatabaseWrapper) -> type[Dialect]:
    """The base dialect of the connection's vendor. Unlike dialect_of(), it never connects."""
    return _candidates(connection)[0]


def dialect_of(connection: BaseDatabaseWrapper) -> Dialect:
    *_, dialect = (each for each in _candidates(connection) if each.recognises(connection))
    return dialect(connection)


def for_its_node(dialect: Dialect) -> Dialect:
    """The dialect of the cluster, if any, that the open connection has reached."""
    if (in_cluster := _IN_A_CLUSTER.get(type(dialect))) is None:
        return dialect
    clustered = in_cluster(dialect.connection)
    # Kept with the driver's connection, because the next connection may reach another server.
    known = vars(dialect.connection.connection)
    if "_continuity_in_cluster" not in known:
        known["_continuity_in_cluster"] = clustered.is_in_use()
    return clustered if known["_continuity_in_cluster"] else dialect


def _candidates(connection: BaseDatabaseWrapper) -> list[type[Dialect]]:
    if not is_supported(connection):
        raise ImproperlyConfigured(f"Continuity does not support {connection.display_name}.")
    return _DIALECTS[connection.vendor]
