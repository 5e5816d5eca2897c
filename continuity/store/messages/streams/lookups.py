"""The FROM clauses that find the rows of many streams, with one look-up in an index for each.

On PostgreSQL, hundreds of ORs take longer to plan than to run, and a join reads a table of some
thousand rows whole. So the keys are arrays there, and each look-up is a subquery that has a LIMIT.
"""

from collections.abc import Collection, Sequence

from continuity.db.transactions import Transaction
from continuity.store.messages import end_reader
from continuity.store.waiting.readers import split

Clause = tuple[str, Sequence[object]]
"""SQL and its parameters."""


def messages(transaction: Transaction, keys: Sequence[str]) -> Clause:
    """Each message as `m`, with its leader as `l`. A key is `identity/message_id`."""
    if not transaction.dialect.has_arrays:
        among, params = end_reader.among(keys)
        leader = "LEFT JOIN continuity_inboxmessage l ON l.id = m.leader"
        return f"FROM continuity_inboxmessage m {leader} WHERE {among}", params
    # For equal keys, old statistics make any index of the identity look as good as the unique one.
    # The others would scan the identity's backlog, and only the unique one has this order.
    sql = """FROM unnest(%s::text[], %s::text[]) AS wanted (identity, message_id)
        JOIN LATERAL (
            SELECT * FROM continuity_inboxmessage
            WHERE (identity, message_id) >= (wanted.identity, wanted.message_id)
            ORDER BY identity, message_id LIMIT 1
        ) m ON m.identity = wanted.identity AND m.message_id = wanted.message_id
        LEFT JOIN LATERAL (
            SELECT * FROM continuity_inboxmessage WHERE id = m.leader AND m.leader <> '' LIMIT 1
        ) l ON true"""
    return sql, _columns([split(key) for key in keys])


def parts(transaction: Transaction, bounds: Collection[tuple[str, str, str]], most: int) -> Clause:
    """For each message, its parts behind the first slot and up to the second, in order."""
    if not transaction.dialect.has_arrays:
        among = " OR ".join(["(message = %s AND slot > %s AND slot <= %s)"] * len(bounds))
        sql = f"FROM continuity_messagepart WHERE {among} ORDER BY message, slot LIMIT {most}"
        return sql, [value for each in bounds for value in each]
    sql = f"""FROM unnest(%s::text[], %s::text[], %s::text[]) AS wanted (id, low, high)
        JOIN LATERAL (
            SELECT * FROM continuity_messagepart
            WHERE message = wanted.id AND slot > wanted.low AND slot <= wanted.high
            ORDER BY slot LIMIT {most}
        ) p ON true ORDER BY message, slot LIMIT {most}"""
    return sql, _columns(bounds)


def _columns(rows: Collection[tuple[str, ...]]) -> list[list[str]]:
    return [list(column) for column in zip(*rows, strict=True)]
