"""Warnings of `check --deploy`. Each id has an entry in docs/deployment.md."""

from django import db
from django.apps import apps
from django.core import checks

from continuity.checks.settings import check_settings
from continuity.db.dialects import dialect_of
from continuity.db.dialects.base import Finding, Risk
from continuity.db.routing import store_alias

CONSEQUENCES = {
    Risk.UNFLUSHED: ("continuity.W101", "can lose acknowledged writes in a crash"),
    Risk.NO_TRANSACTIONS: ("continuity.W102", "can keep a part of a write that failed"),
    Risk.VOLATILE: ("continuity.W103", "does not keep its data through a crash"),
    Risk.UNREPLICATED: ("continuity.W104", "can lose acknowledged writes in a failover"),
}


def check_durability(**kwargs: object) -> list[checks.Warning]:
    """Connects even without --database, so that a plain `check --deploy` checks something."""
    if check_settings():
        return []  # Another check reports those errors, and with them the database is not known.
    alias = store_alias()
    ours = (model for model in apps.get_models() if model.__module__.startswith("continuity."))
    tables = {model._meta.db_table for model in ours}
    try:
        findings = dialect_of(db.connections[alias]).durability_findings(tables)
        return [_warning(alias, finding) for finding in findings]
    except db.Error as error:
        return [
            checks.Warning(
                f"The durability of the database {alias!r} could not be checked: {error}",
                hint="Run this check where the database can be reached.",
                id="continuity.W105",
            )
        ]


def _warning(alias: str, finding: Finding) -> checks.Warning:
    check_id, consequence = CONSEQUENCES[finding.risk]
    message = f"The database {alias!r} {consequence}, because {finding.cause}."
    return checks.Warning(message, hint=finding.remedy, id=check_id)
