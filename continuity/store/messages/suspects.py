"""Finds the message that kills its workers, among those that only ran beside it.

A message is a suspect from its second crash. With each further crash, a worker runs fewer suspects
at once, and on its last attempt a suspect is the only one. Other messages run as usual.
"""

from continuity.protocol.claims import FULL_SUSPICION

CRASHES_OF_A_SUSPECT = 2
GROWTH = 8
# How long a suspect waits for another claim, if its worker has no room for it.
RESCHEDULE_MS = 500


def suspicion_of(crashes: int, is_last_attempt: bool) -> int:
    if (further := crashes - CRASHES_OF_A_SUSPECT) < 0:
        return 0
    if is_last_attempt:
        return FULL_SUSPICION
    return min(int(GROWTH ** min(further, 3)), FULL_SUSPICION)
