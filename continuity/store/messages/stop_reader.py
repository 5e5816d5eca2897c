"""Reads which of a worker's turns have been interrupted."""

import re
from collections import defaultdict
from collections.abc import Sequence

from continuity.db.statements import placeholders
from continuity.db.transactions import Transaction
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.protocol.stops import ID_LENGTH, OVER, REQUESTED
from continuity.store.context import Context
from continuity.store.waiting import notifications
from continuity.store.waiting.readers import Reader, Reading
from continuity.store.waiting.selects import Row, Select
from continuity.waking.subscriptions import STOPS


class StopReader(Reader):
    """The key is the worker's id. The state has a word for each turn, as in `digest:over`."""

    kind = STOPS
    level = Level.WRITE
    needs_watcher_row = False

    def validate(self, key: str) -> None:
        if not re.fullmatch(f"[0-9a-f]{{{ID_LENGTH}}}", key):
            raise validation.invalid("key", "must be a worker's id")

    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        left_ms = f"stop_at - {transaction.dialect.now_ms_sql}"
        rest = f"FROM continuity_pendingstop WHERE worker IN {placeholders(keys)}"
        return [Select(["worker", "turn"], [left_ms], rest, keys)]

    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> dict[str, Reading]:
        words, delays = defaultdict(list), defaultdict(list)
        for worker, turn, left_ms in results[0]:
            if is_in_grace := left_ms is not None and left_ms > 0:
                delays[worker].append(left_ms)
            words[worker].append(f"{turn}:{REQUESTED if is_in_grace else OVER}")
        return {
            key: Reading(" ".join(sorted(words[key])), min(delays[key], default=None))
            for key in keys
        }

    def permitted(self, context: Context, keys: Sequence[str]) -> dict[str, list[str]]:
        return {key: [key] for key in keys if context.access.prefixes(self.level)}

    def topic(self, key: str) -> str:
        return notifications.stop_topic(key)
