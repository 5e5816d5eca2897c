"""Reads leases, lines and versions of many identities in one query, without a lock."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from continuity.db import statements
from continuity.db.instants import from_epoch_ms
from continuity.db.transactions import Transaction
from continuity.models.liveness import is_live
from continuity.protocol.validation import MAX_TTL_MS
from continuity.store.leases import clocks
from continuity.store.messages import work
from continuity.types import PENDING_STATES, Busy
from continuity.waking.polls import NO_SNAPSHOT, PollRequest, PollResult, QueueHead, version_at

MESSAGES_AT_ONCE = 400
NEVER_LEASED = QueueHead(0, MAX_TTL_MS, None, 0)

IS_FIRST = """w.ticket = (
    SELECT ticket FROM continuity_waiter WHERE identity = {}.identity ORDER BY ticket LIMIT 1
)"""
SELECT = f"""
    SELECT f.identity, f.fence, f.holder, f.expires_at, f.freed_at, {{now}},
        w.holder, w.ticket, w.beats {{version_columns}}
    FROM continuity_fence f
    LEFT JOIN continuity_waiter w ON w.identity = f.identity AND {IS_FIRST.format("f")}
    {{version_tables}}
    WHERE f.identity IN {{identities}}
"""
VERSION_COLUMNS = ", s.session_id, s.generation, s.checkpoint_version, s.revision"
VERSION_TABLES = """
    LEFT JOIN continuity_continuityrecord r ON r.identity = f.identity
    LEFT JOIN continuity_sessionsnapshot s ON s.session_id = r.session_id
"""
# For those who wait for a transaction that is creating the identity's fence.
SELECT_WITHOUT_FENCE = f"""
    SELECT w.identity, w.holder, w.ticket, w.beats FROM continuity_waiter w
    WHERE w.identity IN {{identities}} AND {IS_FIRST.format("w")}
"""


@dataclass(frozen=True)
class Seen:
    """The defaults describe an identity that was never used."""

    has_fence: bool = False
    lease: Busy | None = None
    line: QueueHead = NEVER_LEASED
    first_waiter: str | None = None
    version: str = NO_SNAPSHOT


def read(
    transaction: Transaction, waited_for: Collection[str], watched: Collection[str] = ()
) -> dict[str, Seen]:
    identities = list({*waited_for, *watched})
    found = dict(_with_fence(transaction, identities, set(waited_for), bool(watched)))
    found |= _without_fence(transaction, [each for each in waited_for if each not in found])
    return {identity: found.get(identity) or Seen() for identity in identities}


def look(transaction: Transaction, wanted: PollRequest) -> PollResult:
    seen = read(transaction, wanted.tickets, wanted.versions)
    with_work = work.prefixes_with(transaction, wanted.work)
    # Whoever is woken looks again later, and learns of the next timer then.
    next_marker_ms = work.next_marker_ms(transaction) if len(with_work) < len(wanted.work) else None
    return PollResult(
        {
            identity: line
            for identity, ticket in wanted.tickets.items()
            if (line := seen[identity].line).free_ms is not None or line.calls(ticket)
        },
        {
            identity: seen[identity].version
            for identity, version in wanted.versions.items()
            if seen[identity].version != version
        },
        endings=_ended(transaction, wanted.endings),
        # Only a claim finds out whose marker is due.
        work=wanted.work if next_marker_ms == 0 else with_work,
        next_marker_ms=next_marker_ms or None,
    )


def _ended(transaction: Transaction, message_keys: Sequence[str]) -> list[str]:
    pending: set[str] = set()
    for start in range(0, len(message_keys), MESSAGES_AT_ONCE):
        pairs = [each.split("/") for each in message_keys[start : start + MESSAGES_AT_ONCE]]
        among = " OR ".join(["(identity = %s AND message_id = %s)"] * len(pairs))
        sql = f"SELECT identity, message_id, state FROM continuity_inboxmessage WHERE {among}"
        rows = statements.fetch(transaction, sql, [key for pair in pairs for key in pair])
        pending.update(f"{row[0]}/{row[1]}" for row in rows if row[2] in PENDING_STATES)
    return [each for each in message_keys if each not in pending]


def _with_fence(
    transaction: Transaction, identities: list[str], waited_for: set[str], with_versions: bool
) -> Iterator[tuple[str, Seen]]:
    for chunk in transaction.chunks(identities):
        sql = SELECT.format(
            now=transaction.dialect.now_ms_sql,
            version_columns=VERSION_COLUMNS if with_versions else "",
            version_tables=VERSION_TABLES if with_versions else "",
            identities=statements.placeholders(chunk),
        )
        rows = statements.fetch(transaction, sql, chunk)
        leased = [row[0] for row in rows if row[3] is not None and row[0] in waited_for]
        by_our_clock = clocks.expiries_ms(transaction, leased)
        for identity, fence, holder, expires_ms, *rest in rows:
            expires_ms = by_our_clock.get(identity, expires_ms)
            yield identity, _seen(identity, fence, holder, expires_ms, *rest)


def _seen(
    identity: str,
    fence: int,
    holder: str,
    expires_ms: int | None,
    freed_ms: int | None,
    now_ms: int,
    waiter: str | None,
    ticket: int | None,
    beats: int | None,
    *snapshot: Any,
) -> Seen:
    lease, free_ms = None, None
    if expires_ms is not None and is_live(from_epoch_ms(expires_ms), from_epoch_ms(now_ms)):
        lease = Busy(identity, holder, expires_ms - now_ms)
    else:
        free_ms = min(max(now_ms - (expires_ms or freed_ms or 0), 0), MAX_TTL_MS)
    version = version_at(*snapshot) if any(snapshot) else NO_SNAPSHOT
    return Seen(True, lease, QueueHead(fence, free_ms, ticket, beats or 0), waiter, version)


def _without_fence(transaction: Transaction, identities: list[str]) -> dict[str, Seen]:
    found = {}
    for chunk in transaction.chunks(identities):
        sql = SELECT_WITHOUT_FENCE.format(identities=statements.placeholders(chunk))
        rows = statements.fetch(transaction, sql, chunk)
        for identity, waiter, ticket, beats in rows:
            line = replace(NEVER_LEASED, first_ticket=ticket, first_beats=beats)
            found[identity] = Seen(line=line, first_waiter=waiter)
    return found
