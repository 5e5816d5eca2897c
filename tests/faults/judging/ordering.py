"""Looks for an order of one identity's calls that explains all that they returned.

Each call has to take effect at one instant between its start and its end. One with an unknown
outcome may do so at any time after its start, or never. The search keeps every world that is still
possible: a state, and which of the calls in flight are already in it.
"""

from tests.faults.judging.states import GRANTS, WRITES, Impossible, after
from tests.faults.recording import UNKNOWN


def first_unexplained(calls, initial):
    """The first call that fits no world, with the rule that it breaks and those worlds' states."""
    worlds, in_flight = {(initial, frozenset())}, set()
    for _, ends, call in sorted(_events(calls), key=lambda event: event[:2]):
        if not ends:
            in_flight.add(call)
            continue
        if not (possible := _worlds_after(call, worlds, in_flight)):
            states = sorted({state for state, _ in worlds}, key=lambda state: state.fence)
            return call, _broken_rule(states[-1], call), states
        over = {call} | _shut_out(in_flight, possible)
        in_flight -= over
        worlds = {(state, applied - over) for state, applied in possible}
    return None


def _events(calls):
    for call in calls:
        if _tells_of_the_state(call):
            yield call.start, False, call
            yield call.end, True, call
        elif call.outcome == UNKNOWN and call.name in WRITES:
            # Once at most, however many of its requests are still on their way.
            yield call.start, False, call


def _tells_of_the_state(call):
    if call.done:
        return call.name != "release"
    is_stale = call.outcome != UNKNOWN and call.error == "stale_fencing_token"
    return is_stale and call.name not in GRANTS


def _worlds_after(ending, worlds, in_flight):
    """Lets any other calls in flight go first, in any order."""
    seen, unexplored, found = set(worlds), list(worlds), set()
    while unexplored:
        state, applied = world = unexplored.pop()
        if ending in applied:
            found.add(world)
            continue
        for call in in_flight - applied:
            try:
                successor = after(state, call), applied | {call}
            except Impossible:
                continue
            if successor not in seen:
                seen.add(successor)
                unexplored.append(successor)
    return found


def _shut_out(in_flight, worlds):
    fence = min(state.fence for state, _ in worlds)
    return {call for call in in_flight if call.outcome == UNKNOWN and call.token < fence}


def _broken_rule(state, call):
    try:
        after(state, call)
    except Impossible as impossible:
        return impossible.args[0]
    raise AssertionError(f"The search overlooked a world for {call}")
