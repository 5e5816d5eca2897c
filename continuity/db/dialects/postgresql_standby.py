"""SQL that shows whether a PostgreSQL server is still the primary.

A failover promotes the synchronous standby, so a commit on the old primary hangs. A standby
can be named at any time, so the call's own statements ask for the setting.
"""

import re

STANDBY_NAMES = "current_setting('synchronous_standby_names')"
# A commit waits for the synchronous standby only if it has written to the log. This writes no row,
# and gives 0. On a standby, txid_current() fails as a write does.
WRITE_TO_LOG = "num_nulls(txid_current(), pg_logical_emit_message(true, 'continuity', ''))"
# NULL if no standby is named.
WRITE_TO_LOG_IF_NAMED = f"CASE WHEN {STANDBY_NAMES} <> '' THEN {WRITE_TO_LOG} END"
# Any user may read this column of pg_stat_replication.
REPLICATION = f"""
    SELECT {STANDBY_NAMES}, current_setting('synchronous_commit') IN ('local', 'off'),
        pg_is_in_recovery(), ARRAY(SELECT lower(application_name) FROM pg_stat_replication)
"""
STANDBY_NAME = re.compile(r'"([^"]*)"|([^\s,()"]+)')


def names_in(setting: str) -> set[str]:
    return {quoted or bare for quoted, bare in STANDBY_NAME.findall(setting.lower())}


def confirming(select: str) -> str:
    """The same query, which also writes to the log. OFFSET is evaluated even if there is no row."""
    return f"SELECT * FROM ({select}) AS found OFFSET {WRITE_TO_LOG_IF_NAMED}"
