"""Which turns the pauses and the handlers' limits allow to begin."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from os.path import commonprefix

from django.db.models import F

from continuity.db.transactions import Transaction
from continuity.models import LimitLock
from continuity.protocol.claims import HandlerQueue
from continuity.store.leases import clocks
from continuity.store.leases.fences import BRIEF_WAIT
from continuity.store.messages import spans
from continuity.store.messages.rows import BEGUN
from continuity.store.messages.spans import Span
from continuity.store.waiting.selects import Row, Select
from continuity.types import RUNNING

ONE_MORE = F("claims") + 1


def selects(transaction: Transaction, queues: Collection[HandlerQueue]) -> list[Select]:
    """The live pauses, and if any queue has a limit the running turns. They make a Capacity."""
    now, quote = transaction.dialect.now_ms_sql, transaction.dialect.connection.ops.quote_name
    ends = f"paused.{quote('until')}"
    live = f"FROM continuity_pausedprefix paused WHERE {ends} IS NULL OR {ends} > {now}"
    found = [Select(["paused.prefix"], [f"{ends} - {now}"], live)]
    if limited := [each.prefix for each in queues if each.has_limits]:
        prefix = commonprefix(limited)  # noqa: RUF071
        # Not a range of identities, for which the database might read their waiting messages too.
        running = f"""
            FROM continuity_inboxmessage m
            JOIN continuity_fence f ON f.identity = m.identity AND f.fence = m.fencing_token
            WHERE m.state = %s AND m.ended_at IS NULL AND m.lane = {BEGUN}
            AND SUBSTR(m.identity, 1, {len(prefix)}) = %s AND f.expires_at IS NOT NULL
        """
        found.append(Select(["m.identity"], ["f.expires_at", now], running, [RUNNING, prefix]))
    return found


class Capacity:
    def __init__(self, transaction: Transaction, results: Sequence[list[Row]]) -> None:
        """`results` has the rows of selects()."""
        pauses, running = results[0], results[1] if len(results) > 1 else []
        self.next_resume_ms: int | None = min((ms for _, ms in pauses if ms), default=None)
        self._paused = tuple(sorted(prefix for prefix, _ in pauses))
        identities = [identity for identity, *_ in running]
        by_our_clock = clocks.expiries_ms(transaction, identities, skip_young=True)
        self._running = [
            identity
            for identity, expires_ms, now_ms in running
            if by_our_clock.get(identity, expires_ms) > now_ms
        ]
        self._counts: dict[HandlerQueue, Counter[str | None]] = {}

    def closed_span(self, queue: HandlerQueue, identity: str) -> Span | None:
        """None if the identity's turn may begin. Otherwise a span around it in which none may."""
        if queue.limit and self._count(queue)[None] >= queue.limit:
            return spans.under(queue.prefix)
        if identity.startswith(self._paused):
            return spans.under(next(filter(identity.startswith, self._paused)))
        if queue.group_limit and self._count(queue)[queue.group_of(identity)] >= queue.group_limit:
            return group_span(queue, identity)
        return None

    def take(self, queue: HandlerQueue, identity: str) -> None:
        if queue.has_limits:
            self._count(queue).update([None, queue.group_of(identity)])

    def _count(self, queue: HandlerQueue) -> Counter[str | None]:
        """The running turns of each group, and under None their sum."""
        if queue not in self._counts:
            groups = [queue.group_of(each) for each in self._running if queue.owns(each)]
            self._counts[queue] = Counter([*groups, *[None] * len(groups)])
        return self._counts[queue]


def group_span(queue: HandlerQueue, identity: str) -> Span:
    """The span of the identity's group. A group's bare name sorts apart, in a span of its own."""
    group = queue.group_of(identity)
    return spans.only(identity) if group == identity else spans.under(f"{group}:")


def try_lock(transaction: Transaction, prefixes: Collection[str]) -> set[str]:
    """Locks these handlers' limits, and skips those under which another claim is counting."""

    def lock() -> set[str]:
        return {each for (each,) in rows.select_for_update(skip_locked=True).values_list("pk")}

    rows = transaction.compiled(LimitLock).filter(pk__in=sorted(prefixes))
    if len(locked := lock()) == len(prefixes):
        return locked
    if missing := sorted({*prefixes} - {each for (each,) in rows.values_list("pk")}):
        new = [[each] for each in missing]
        create = partial(transaction.dialect.insert_missing, LimitLock, ["prefix"], new)
        return transaction.giving_up_after(BRIEF_WAIT, lambda: create() or lock()) or locked
    return locked


def note_claim(transaction: Transaction, prefixes: Collection[str]) -> None:
    """On Galera, only a write makes the lock count on the other nodes."""
    if prefixes and transaction.dialect.has_several_primaries:
        transaction.compiled(LimitLock).filter(pk__in=sorted(prefixes)).update(claims=ONE_MORE)
