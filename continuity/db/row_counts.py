"""The check that a conditional write has matched its rows."""

from continuity.errors import Unavailable

ROW_CHANGED = "A row changed while its fence was locked, so nothing was written."


def expect_rows(changed: int, expected: int = 1) -> None:
    """If an update misses a row while the fence is locked, some writer has bypassed the lock."""
    if changed != expected:
        raise Unavailable(ROW_CHANGED)
