"""Reads whether messages have ended, for get(wait=...)."""

from collections.abc import Sequence

from continuity.db.transactions import Transaction
from continuity.protocol import validation
from continuity.protocol.access import Level
from continuity.store.context import Context
from continuity.store.waiting.readers import Reader, Reading, split
from continuity.store.waiting.selects import Row, Select, chunked, fetch_together
from continuity.types import PENDING_STATES
from continuity.waking.subscriptions import MESSAGE_END

ENDED_OR_GONE = "ended"


class MessageEndReader(Reader):
    kind = MESSAGE_END

    def validate(self, key: str) -> None:
        identity, message_id = split(key)
        validation.key(identity, "identity")
        validation.key(message_id, "message_id")

    def selects(self, transaction: Transaction, keys: Sequence[str]) -> list[Select]:
        return [_select("state", keys)]

    def read(
        self, transaction: Transaction, keys: Sequence[str], results: Sequence[list[Row]]
    ) -> dict[str, Reading]:
        return dict.fromkeys(keys, Reading(ENDED_OR_GONE)) | {
            f"{identity}/{message_id}": Reading()
            for identity, message_id, state in results[0]
            if state in PENDING_STATES
        }

    def permitted(self, context: Context, keys: Sequence[str]) -> dict[str, list[str]]:
        """A caller who may only send may wait for the messages that this caller has sent."""
        access, readable = context.access, super().permitted(context, keys)
        own = {key for key in keys if key not in readable and access.has(Level.SEND, split(key)[0])}
        if selects := [_select("sender", some) for some in chunked(list(own))]:
            own -= {
                f"{identity}/{message_id}"
                for rows in context.database.poll(lambda txn: fetch_together(txn, selects))
                for identity, message_id, sender in rows
                if not access.covers_message(self.level, identity, sender)
            }
        return readable | {key: [key] for key in own}


def among(keys: Sequence[str]) -> tuple[str, list[str]]:
    """The condition that the message `m` has one of the keys, and its parameters."""
    condition = " OR ".join(["(m.identity = %s AND m.message_id = %s)"] * len(keys))
    return condition, [part for key in keys for part in split(key)]


def _select(column: str, keys: Sequence[str]) -> Select:
    condition, params = among(keys)
    rest = f"FROM continuity_inboxmessage m WHERE {condition}"
    return Select(["identity", "message_id", column], [], rest, params)
