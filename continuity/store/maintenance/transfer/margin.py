"""How far an import raises fences, to invalidate the tokens that were granted after the export."""

from continuity.store.maintenance.bundles import Bundle
from continuity.types import WAITING

# Fixed, so that a second run finds the fences that the first run wrote. It covers a year at 30
# leases a second, and the highest floor leaves room for 500,000 imports.
MARGIN = 10**9


def has_outside_tokens(bundle: Bundle, floor: int) -> bool:
    """Whether the identity's tokens come from an outside provider, which knows of no margin."""
    if bundle.ever_leased:
        return False
    # An adapter needs no token, for its rows or for the record that it adds.
    if any(bundle.adapter_rows()):
        return bool(bundle.session_ids) or bundle.fence > floor
    # An erasure needs no token either, and raises the fence by 1.
    return bool(bundle.record or bundle.session_ids) or bundle.fence > floor + 1


def fence_for(bundle: Bundle, floor: int) -> int:
    """`floor` is the file's floor. A message or a tick may have led to a lease since."""
    is_ours = bundle.ever_leased or (
        (any(each.row.state == WAITING for each in bundle.messages()) or any(bundle.schedules()))
        and not has_outside_tokens(bundle, floor)
    )
    # An identity with only messages has no fence yet, and would have started at the floor.
    return max(bundle.fence, floor) + MARGIN if is_ours else bundle.fence
