"""Reads in which handlers' queues a claim may find a message, for idle workers."""

from collections.abc import Sequence
from functools import lru_cache

from continuity.db.transactions import Database, Transaction
from continuity.protocol.access import Level
from continuity.protocol.claims import HandlerQueue
from continuity.store.context import Context
from continuity.store.messages import capacity, spans, timed_work
from continuity.store.messages.ready import ReadyIdentities
from continuity.store.messages.rotation import first_open
from continuity.store.messages.spans import Span
from continuity.store.waiting.notifications import WORK_TOPIC
from continuity.store.waiting.readers import Reader, Reading
from continuity.store.waiting.selects import Row, Select
from continuity.waking.subscriptions import NOTHING, WORK

CLAIMABLE = "claimable"


class WorkReader(Reader):
    kind = WORK
    level = Level.WRITE

    def validate(self, key: str) -> None:
        HandlerQueue.from_key(key)

    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        queues = [_parse(key)[0] for key in keys]
        pages = _identities(transaction).selects(transaction, _spans(keys))
        return [timed_work.select_next(transaction), *capacity.selects(transaction, queues), *pages]

    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> dict[str, Reading]:
        def state_of(queue: HandlerQueue, own: list[Span]) -> str:
            return CLAIMABLE if any(first_open(ready, room, queue, s) for s in own) else NOTHING

        first_page = 2 + any(_parse(key)[0].has_limits for key in keys)
        room = capacity.Capacity(transaction, results[1:first_page])
        ready = _identities(transaction)
        ready.add_pages(transaction, _spans(keys), results[first_page:])
        ready.read_firsts(_spans(keys))
        delays = [ms for (ms,) in results[0]]
        if room.next_resume_ms:
            delays.append(room.next_resume_ms)
        # A due timer shows up in no queue until its marker has been made ready.
        is_behind = any(ms <= 0 for ms in delays)
        again_ms = max(min(delays), 1) if delays and not is_behind else None
        return {key: Reading(state_of(*_parse(key)), again_ms, is_behind) for key in keys}

    def infer(self, key: str, hint: str) -> str | None:
        """The hint is an identity. A claim's own first query costs no more than a poll."""
        queue, own = _parse(key)
        if not any(low <= hint < high for low, high in own):
            return NOTHING
        return None if queue.has_limits else CLAIMABLE

    def catch_up(self, database: Database) -> bool:
        return database.write(timed_work.do_some)

    def permitted(self, context: Context, keys: Sequence[str]) -> dict[str, list[str]]:
        """A worker may have prefixes outside its grants, as long as a claim would be allowed."""
        narrowed = {}
        for key in keys:
            queue, within = HandlerQueue.from_key(key)
            narrowed[key] = list(map(queue.key, context.access.narrow(self.level, within)))
        return narrowed if any(narrowed.values()) else {}

    def topic(self, key: str) -> str:
        return WORK_TOPIC


def _identities(transaction: Transaction) -> ReadyIdentities:
    return ReadyIdentities(lambda read: read(transaction))


def _spans(keys: Sequence[str]) -> list[Span]:
    return [span for key in keys for span in _parse(key)[1]]


@lru_cache(maxsize=64)
def _parse(key: str) -> tuple[HandlerQueue, list[Span]]:
    queue, within = HandlerQueue.from_key(key)
    return queue, spans.without([spans.under(within)], queue.nested)
