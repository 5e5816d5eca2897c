"""Chooses who runs next: round the handlers, then a handler's groups, then a group's identities."""

import random
from collections import deque
from collections.abc import Mapping

from continuity.db.transactions import Database, Transaction
from continuity.protocol import validation
from continuity.protocol.claims import HandlerQueue, Rotation
from continuity.store.messages import capacity, spans, timed_work
from continuity.store.messages.capacity import Capacity, group_span
from continuity.store.messages.ready import Candidate, ReadyIdentities
from continuity.store.messages.spans import END, LOWEST, Span
from continuity.store.waiting.selects import fetch_together

Choice = tuple[HandlerQueue, Candidate]


def first_open(
    ready: ReadyIdentities, room: Capacity, queue: HandlerQueue, span: Span
) -> Candidate | None:
    """The span's first identity whose turn may begin. It skips paused and full ranges whole."""
    low, high = span
    while (found := ready.first(low, high)) and (closed := room.closed_span(queue, found.identity)):
        low = closed[1]
    return found


class Scheduler:
    """For one claim. It takes no lock, so the claim checks each choice again."""

    _capacity: Capacity

    def __init__(
        self,
        database: Database,
        queues: Mapping[HandlerQueue, list[Span]],
        rotation: Rotation,
        limit: int,
    ) -> None:
        """`queues` has the spans in which the caller may claim, in the order of the prefixes."""
        self._spans = queues
        self._ready = ReadyIdentities(database.poll, 2 * limit)
        self._handler = last = rotation.handler
        self._by_handler, self._by_group = dict(rotation.by_handler), dict(rotation.by_group)
        self._queues = deque(sorted(queues, key=lambda q: last is not None and q.prefix <= last))
        self.has_due_timers: bool = database.poll(self._read_first_pages)

    @property
    def has_more(self) -> bool:
        return bool(self._queues)

    @property
    def rotation(self) -> Rotation:
        # At random, because dropping the oldest would drop each group just before its next turn.
        surplus = max(len(self._by_group) - validation.MAX_INBOX_BATCH, 0)
        for group in random.sample(list(self._by_group), surplus) if surplus else ():
            del self._by_group[group]
        return Rotation(self._handler, self._by_handler, self._by_group)

    def choose(self, count: int) -> list[Choice]:
        chosen: list[Choice] = []
        while self._queues and len(chosen) < count:
            queue = self._queues.popleft()
            if candidate := self._next_of(queue):
                chosen.append((queue, candidate))
                self._queues.append(queue)
                self._handler = queue.prefix
            elif not queue.has_limits:
                # Everybody has been served, so the next claim can read one span instead of two.
                self._by_handler.pop(queue.prefix, None)
        return chosen

    def _read_first_pages(self, transaction: Transaction) -> bool:
        wanted = [span for queue in self._spans for span in self._round_of(queue)]
        pages = self._ready.selects(transaction, wanted)
        others = [timed_work.select_next(transaction), *capacity.selects(transaction, self._spans)]
        results = fetch_together(transaction, [*pages, *others])
        next_marker, *limits = results[len(pages) :]
        self._ready.add_pages(transaction, wanted, results[: len(pages)])
        self._capacity = Capacity(transaction, limits)
        return any(ms <= 0 for (ms,) in next_marker)

    def _round_of(self, queue: HandlerQueue) -> list[Span]:
        """The queue's spans, from after the group that was served last."""
        last = self._by_handler.get(queue.prefix)
        start, own = group_span(queue, last)[1] if last else "", self._spans[queue]
        return [*spans.clipped(own, start, END), *spans.clipped(own, "", start)]

    def _next_of(self, queue: HandlerQueue) -> Candidate | None:
        if (first := self._first(queue, self._round_of(queue))) is None:
            return None
        group, end = group_span(queue, first.identity)
        chosen, own = first, self._spans[queue]
        if last := self._by_group.pop(group, None):
            behind_last = [*spans.clipped(own, max(group, last + LOWEST), end)]
            chosen = self._first(queue, behind_last) or first
        self._ready.remove(chosen.identity)
        if chosen is not first or self._first(queue, [*spans.clipped(own, group, end)]):
            self._by_group[group] = chosen.identity
        self._by_handler[queue.prefix] = chosen.identity
        self._capacity.take(queue, chosen.identity)
        return chosen

    def _first(self, queue: HandlerQueue, among: list[Span]) -> Candidate | None:
        found = (first_open(self._ready, self._capacity, queue, span) for span in among)
        return next(filter(None, found), None)
