"""Finds what is damaged. Each finding is a sentence that names its place."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from django.db.models import Count, Exists, Min, Model, OuterRef, QuerySet, Subquery

from continuity.db.transactions import Database, Transaction
from continuity.errors import Corruption
from continuity.models import (
    AwaitedReply,
    ContinuityRecord,
    CronSchedule,
    Fence,
    Floor,
    InboxMessage,
    Mailbox,
    MessagePart,
    PastSnapshot,
    SessionOwner,
    SessionSnapshot,
    SnapshotPart,
)
from continuity.store import listing
from continuity.store.maintenance import bundles
from continuity.store.maintenance.bundles import Bundle
from continuity.store.messages import reply_upkeep, schedule_upkeep, upkeep
from continuity.store.storage import adapter_tables, versions
from continuity.store.storage.versions import LONGEST_CHAIN, Version
from continuity.types import ENDED_STATES


def in_store(database: Database, identity: str) -> list[str]:
    def find_problems(transaction: Transaction) -> list[str]:
        return [
            *in_bundle(bundles.read(transaction, identity)),
            *_bookkeeping(transaction, identity),
        ]

    # A consistent read blocks SQLite's writers, so it is only used to confirm a finding.
    try:
        suspect = bool(database.read(find_problems))
    except Corruption:
        suspect = True
    return database.read(find_problems, at_one_moment=True) if suspect else []


def in_bundle(bundle: Bundle) -> Iterator[str]:
    for session_id in bundle.session_ids:
        findings: list[str] = []
        checked = _noting_broken_rules(bundle, bundle.versions(session_id), findings)
        damage = [error.detail for error in versions.unreadable(checked)]
        yield from (f"{bundle.identity!r}: {finding}" for finding in (*damage, *findings))
    problems = (
        adapter_tables.problems(bundle.adapter_rows),
        upkeep.problems(bundle.messages()),
        schedule_upkeep.problems(bundle.schedules()),
        reply_upkeep.problems(bundle.asks(), bundle.messages()),
    )
    for problem in chain(*problems):
        yield f"{bundle.identity!r}: {problem}"


def orphans(database: Database, prefix: str) -> Iterator[str]:
    """Rows that lack a row they depend on. Each check is one statement, so writes cannot race."""
    owner = ("session_id", "identity")
    version = (*owner, "entry", "generation", "checkpoint_version")
    needs: list[tuple[type[Model], str, list[Any]]] = [
        (SessionOwner, "has no fence", [_lacks(Fence, "identity")]),
        (ContinuityRecord, "is bound to a record but has no owner", [_lacks(SessionOwner, *owner)]),
        (SessionSnapshot, "has a snapshot but no owner", [_lacks(SessionOwner, *owner)]),
        (
            SessionOwner,
            "has an owner, but no record and no snapshot",
            [_lacks(ContinuityRecord, *owner), _lacks(SessionSnapshot, *owner)],
        ),
        (
            PastSnapshot,
            "has history without a later snapshot",
            [_lacks(SessionSnapshot, *owner, entry__gt=OuterRef("entry"))],
        ),
        (
            SnapshotPart,
            "has a part of no version",
            [_lacks(SessionSnapshot, *version), _lacks(PastSnapshot, *version)],
        ),
    ]
    for model, problem, conditions in needs:
        rows = model._default_manager.filter(*conditions, identity__has_prefix=prefix)
        for _, session_id, identity in listing.in_pages(database, rows, "pk", *owner):
            yield f"{identity!r}: Session {session_id!r} {problem}."
    lacking: list[tuple[type[Model], str, Any]] = [
        (table.model, f"has rows in {table.label}, but no fence", _lacks(Fence, "identity"))
        for table in adapter_tables.tables()
    ]
    no_message = _lacks(InboxMessage, "identity", pk=OuterRef("message"))
    no_message &= _lacks(CronSchedule, "identity", pk=OuterRef("message"))
    lacking += [
        (InboxMessage, "has messages but no mailbox", _lacks(Mailbox, "identity")),
        (MessagePart, "has a part of no message", no_message),
        (CronSchedule, "has schedules but no mailbox", _lacks(Mailbox, "identity")),
        *((AwaitedReply, *each) for each in _replies_that_cannot_come()),
    ]
    for model, problem, condition in lacking:
        rows = model._default_manager.filter(condition, identity__has_prefix=prefix)
        for (identity,) in listing.in_pages(database, rows.distinct(), "identity"):
            yield f"{identity!r}: It {problem}."
    low = Fence.objects.filter(
        Exists(Floor.objects.filter(fence__gt=OuterRef("fence"))), identity__has_prefix=prefix
    )
    for (identity,) in listing.in_pages(database, low, "pk"):
        yield f"{identity!r}: The fence is below the floor."


def _replies_that_cannot_come() -> Iterator[tuple[str, Any]]:
    asked: Any = QuerySet(InboxMessage).filter(pk=OuterRef("message"))
    awaiting: Any = QuerySet(AwaitedReply).filter(message=OuterRef("pk")).values("message")
    askers = Subquery(awaiting.annotate(count=Count("pk")).values("count"))
    for what, condition in {
        "to a message that is missing": ~Exists(asked),
        "to a message that has ended": Exists(asked.filter(state__in=ENDED_STATES)),
        "to a message that counts too few askers": Exists(asked.filter(askers__lt=askers)),
        "whose number its mailbox has not reserved": _lacks(
            Mailbox, "identity", last_number__gte=OuterRef("number")
        ),
    }.items():
        yield f"awaits a reply {what}", condition


def _lacks(model: type[Model], *columns: str, **lookups: object) -> Any:
    same = {column: OuterRef(column) for column in columns}
    return ~Exists(QuerySet(model).filter(**same, **lookups))


def _noting_broken_rules(
    bundle: Bundle, newest_first: Iterable[Version], findings: list[str]
) -> Iterator[Version]:
    later, chain_length, count, wholes = None, 0, 0, 0
    for version in newest_first:
        info, record = version.info, bundle.record
        chain_length = chain_length + 1 if version.is_delta else 1
        count, wholes = count + 1, wholes + (not version.is_delta)
        rules = {
            "has a token above the fence": info.fencing_token > bundle.fence,
            "is ahead of the record": record is not None
            and info.generation == record.generation
            and info.checkpoint_version > record.checkpoint_version,
            "is followed by a gap": later is not None and later.entry != info.entry + 1,
            "ends a chain that is too long": chain_length == LONGEST_CHAIN + 1,
        }
        name = versions.name_of(info)
        findings += [f"{name} {problem}." for problem, broken in rules.items() if broken]
        later = info
        yield version
    if later and count > 1 and wholes < 2:
        findings.append(f"The history of session {later.session_id!r} has no whole version.")


def _bookkeeping(transaction: Transaction, identity: str) -> Iterator[str]:
    saved = transaction.rows(SessionSnapshot).filter(identity=identity)
    for session_id, entry, oldest, whole in saved.values_list(
        "pk", "entry", "oldest_entry", "whole_entry"
    ):
        past = transaction.rows(PastSnapshot).filter(session_id=session_id)
        first = past.aggregate(first=Min("entry", default=entry))["first"]
        if first != oldest or (whole and not past.filter(entry=whole, is_delta=False).exists()):
            yield f"{identity!r}: The history of session {session_id!r} is not all there."
