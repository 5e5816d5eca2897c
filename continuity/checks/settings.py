"""System checks of the settings. Each id has an entry in docs/settings.md."""

from collections.abc import Iterator, Mapping, Sequence

from django import db
from django.core import checks
from django.core.checks import CheckMessage, Error
from django.core.exceptions import ImproperlyConfigured
from django.db import connections, router

from continuity import conf
from continuity.db.dialects import dialect_of, is_supported
from continuity.db.routing import store_alias
from continuity.errors import EncryptionKeyMissing, Unavailable


def check_settings(**kwargs: object) -> list[Error]:
    try:
        given = conf.given()
    except ImproperlyConfigured as error:
        return [Error(str(error), hint="Remove it to use the defaults.", id="continuity.E001")]
    # The database is only known once the settings are valid.
    return (
        list(_check_entries(given)) or _check_encryption() or list(_check_database(store_alias()))
    )


def _check_entries(given: Mapping[str, object]) -> Iterator[Error]:
    for name, value in given.items():
        if name not in conf.PARSERS:
            hint = conf.REMOVED.get(name, f"The keys are {', '.join(conf.PARSERS)}.")
            yield Error(f"CONTINUITY has an unknown key {name!r}.", hint=hint, id="continuity.E002")
            continue
        try:
            conf.parse(name, value)
        except ImproperlyConfigured as error:
            yield Error(str(error), hint="Remove the key to use its default.", id="continuity.E003")


def _check_encryption() -> list[Error]:
    """With every entry valid, config() can only fail on ENCRYPTION_REQUIRED without a key."""
    try:
        conf.config()
    except ImproperlyConfigured as error:
        hint = "Add a key, or remove ENCRYPTION_REQUIRED."
        return [Error(str(error), hint=hint, id="continuity.E006")]
    return []


def _check_database(alias: str) -> Iterator[Error]:
    connection = connections[alias]
    if not is_supported(connection):
        yield Error(
            f"Continuity does not support the database {alias!r} ({connection.display_name}).",
            hint="Point CONTINUITY['DATABASE'] at SQLite, PostgreSQL, MariaDB or MySQL.",
            id="continuity.E004",
        )
    if not connection.settings_dict["AUTOCOMMIT"]:
        yield Error(
            f"The database {alias!r} has AUTOCOMMIT off, so no lease could be committed.",
            hint="Point CONTINUITY['DATABASE'] at an alias with AUTOCOMMIT on.",
            id="continuity.E005",
        )


def check_keys(databases: Sequence[str] | None = None, **kwargs: object) -> list[CheckMessage]:
    """Only a warning, because migrating needs no key."""
    # The store imports the models, which are not ready when this module is imported.
    from continuity.db.transactions import Database
    from continuity.models import Encryption
    from continuity.store.storage import encryption

    found: list[CheckMessage] = []
    for alias in () if check_settings() else databases or ():
        if any(_check_database(alias)) or not router.allow_migrate_model(alias, Encryption):
            continue
        try:
            if Encryption._meta.db_table in connections[alias].introspection.table_names():
                Database(alias).read(encryption.check_keys)
        except (db.Error, Unavailable):
            continue  # check_topology() reports a database that is unreachable.
        except EncryptionKeyMissing as error:
            hint = "Give every process that uses this store the same ENCRYPTION_KEYS."
            text = f"In the database {alias!r}: {error.detail}"
            found.append(checks.Warning(text, hint=hint, id="continuity.W010"))
    return found


def check_packet_size(
    databases: Sequence[str] | None = None, **kwargs: object
) -> list[CheckMessage]:
    # The store imports the models, which are not ready when this module is imported.
    from continuity.store.storage import codec, payloads

    if check_settings() or store_alias() not in (databases or ()):
        return []
    try:
        largest = dialect_of(connections[store_alias()]).largest_payload
    except db.Error:
        return []  # check_topology() reports a database that is unreachable.
    limit = conf.config().max_snapshot_bytes
    if largest is None or min(limit, codec.PART_SIZE) + payloads.OVERHEAD <= largest:
        return []
    return [
        checks.Warning(
            f"MAX_SNAPSHOT_BYTES is {limit}, but the database's max_allowed_packet only leaves "
            f"room for a snapshot of {largest - payloads.OVERHEAD} bytes.",
            hint="Set max_allowed_packet to 5M or more, which is enough for any size.",
            id="continuity.W001",
        )
    ]
