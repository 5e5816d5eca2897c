"""Judges the inbox. Each turn appends its messages' ids to its agent's state.

So the states at the end tell which messages were applied, how often, and in which order.
"""

import hashlib
import math
from collections import Counter, defaultdict

from tests.faults.recording import UNKNOWN

CALLS = ("send", "await", "turn", "applied", "unended")


def follow_up_of(message_id):
    """The id of the message, if any, that this one's turn sends."""
    return f"{message_id}re" if message_id.endswith("+") else None


def fingerprint(state):
    return [len(state), hashlib.sha256(state).hexdigest()[:16]]


def violations(calls):
    """Yields each one's rule and evidence."""
    named = defaultdict(list)
    for call in calls:
        named[call.name].append(call)
    states = {call.identity: call.result for call in named["applied"] if call.done}
    applied = {identity: state.split() for identity, state in states.items()}
    if named["unended"] and (last := named["unended"][-1]).result != 0:
        yield "ended", str(last)
    yield from _each_once(named["send"], applied)
    for identity, own in applied.items():
        yield from _in_order([send for send in named["send"] if send.identity == identity], own)
    for turn in named["turn"]:
        final = states.get(turn.identity, "").encode()
        if turn.done and fingerprint(final[: turn.result[0]]) != turn.result:
            yield "lost", f"The final state does not begin with what this loaded: {turn}"


def _each_once(sends, applied):
    times = Counter(each for own in applied.values() for each in own)
    places = {each: identity for identity, own in applied.items() for each in own}
    follow_ups = set(filter(None, map(follow_up_of, times)))
    may_have_arrived = {s.args["message"] for s in sends if s.done or s.outcome == UNKNOWN}
    for send in sends:
        if send.done and places.get(send.args["message"]) != send.identity:
            yield "lost", f"It was never applied: {send}"
    for each in sorted(follow_ups - times.keys()):
        yield "lost", f"{each} was never applied, although the turn that sent it was"
    for each, count in times.items():
        if count > (each in may_have_arrived or each in follow_ups):
            yield "once", f"{each} was applied {count} times, last to {places[each]}"


def _in_order(sends, applied):
    """Each message arrived between the start of its first send and the end of one that returned."""
    began, arrived_by = {}, {}
    for send in sends:
        if not send.args["delay"]:
            message = send.args["message"]
            began[message] = min(began.get(message, math.inf), send.start)
            ended = send.end if send.done else math.inf
            arrived_by[message] = min(arrived_by.get(message, math.inf), ended)
    latest = None
    for message in dict.fromkeys(filter(began.__contains__, applied)):
        if latest and arrived_by[message] < began[latest]:
            yield "order", f"{latest} was applied before {message}, which had arrived already"
        latest = max(latest or message, message, key=began.get)
