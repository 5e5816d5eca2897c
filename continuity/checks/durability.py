"""System checks of the database server's setup. Each id has an entry in docs/deployment.md."""

from collections.abc import Iterator, Sequence
from itertools import chain

from django import db
from django.apps import apps
from django.core.checks import CheckMessage, Error
from django.core.checks import Warning as CheckWarning

from continuity.checks.settings import check_settings
from continuity.db.dialects import dialect_of, for_its_node
from continuity.db.dialects.base import Finding, Risk, untested
from continuity.db.routing import store_alias

CONSEQUENCES = {
    Risk.UNFLUSHED: ("continuity.W101", "can lose acknowledged writes in a crash"),
    Risk.NO_TRANSACTIONS: ("continuity.W102", "can keep a part of a write that failed"),
    Risk.VOLATILE: ("continuity.W103", "does not keep its data through a crash"),
    Risk.UNREPLICATED: ("continuity.W104", "can lose acknowledged writes in a failover"),
    Risk.UNTESTED: ("continuity.W106", "may not keep the guarantees, and is not tested"),
    Risk.OTHER_WRITERS: ("continuity.E101", "can let a superseded worker write"),
}


def check_topology(databases: Sequence[str] | None = None, **kwargs: object) -> list[CheckMessage]:
    """For `migrate` and `check --database`."""
    if check_settings() or store_alias() not in (databases or ()):
        return []
    return _messages(_topology())


def check_durability(**kwargs: object) -> list[CheckMessage]:
    """Connects even without --database, so that a plain `check --deploy` checks something."""
    if check_settings():
        return []  # The database is unknown until the settings are valid.
    return _messages(chain(_topology(), _durability()))


def _topology() -> Iterator[Finding]:
    dialect = dialect_of(db.connections[store_alias()])
    if engine := dialect.other_engine():
        yield untested(engine)
    else:
        yield from for_its_node(dialect).topology_findings(_our_tables())


def _durability() -> Iterator[Finding]:
    dialect = dialect_of(db.connections[store_alias()])
    # Another engine lacks these settings, or only pretends to have them.
    if not dialect.other_engine():
        yield from dialect.durability_findings(_our_tables())


def _our_tables() -> set[str]:
    ours = (model for model in apps.get_models() if model.__module__.startswith("continuity."))
    return {model._meta.db_table for model in ours}


def _messages(findings: Iterator[Finding]) -> list[CheckMessage]:
    try:
        return list(map(_message, findings))
    except db.Error as error:
        return [
            CheckWarning(
                f"The durability of the database {store_alias()!r} could not be checked: {error}",
                hint="Run this check where the database can be reached.",
                id="continuity.W105",
            )
        ]


def _message(finding: Finding) -> CheckMessage:
    check_id, consequence = CONSEQUENCES[finding.risk]
    level = Error if finding.risk is Risk.OTHER_WRITERS else CheckWarning
    text = f"The database {store_alias()!r} {consequence}, because {finding.cause}."
    return level(text, hint=finding.remedy, id=check_id)
