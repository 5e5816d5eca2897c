"""What counts as an outage: an error that is about the database's state, not about the query."""

from django import db
from django.db.backends.base.base import BaseDatabaseWrapper

from continuity.db.dialects import family_of, is_supported
from continuity.db.dialects.base import Failure

# After an interrupt in one of the host's queries, mysqlclient refuses every query with this code.
COMMANDS_OUT_OF_SYNC = 2014


def failure_of(error: BaseException | None, connection: BaseDatabaseWrapper) -> Failure | None:
    """None for an error that is not an outage, such as a missing table."""
    if isinstance(error, db.ProgrammingError) and error.args[:1] == (COMMANDS_OUT_OF_SYNC,):
        return Failure.UNAVAILABLE
    if not isinstance(error, db.OperationalError | db.InterfaceError | db.InternalError):
        return None
    if not is_supported(connection):
        return Failure.UNAVAILABLE
    return family_of(connection).classify(error.__cause__ or error)


def has_ended_transaction(error: BaseException, connection: BaseDatabaseWrapper) -> bool:
    if not isinstance(error, db.Error) or not is_supported(connection):
        return False
    return family_of(connection).ends_transaction(error.__cause__ or error)


def is_outage(error: db.Error) -> bool:
    """For an error that may have come from any of this thread's connections."""
    for connection in db.connections.all(initialized_only=True):
        if isinstance(error.__cause__, connection.Database.Error):  # type: ignore[attr-defined]
            return failure_of(error, connection) is not None
    return isinstance(error, db.OperationalError | db.InterfaceError)
