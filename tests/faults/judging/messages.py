"""Judges the inbox. Each turn appends its messages' ids to its agent's state.

So the states at the end tell which messages were applied, how often, and in which order.
"""

import hashlib
import math
from collections import Counter, defaultdict

from tests.faults.judging import attempts, groups, replies, stopped, stops, streams
from tests.faults.recording import UNKNOWN, by_identity

CALLS = (
    *("send", "await", "turn", "took", "effect", "stepped", "gave up", "revoked"),
    *("end", "struck", "applied", "endings", "unended", "replies"),
    *("taking", "emitted", "row", "rows", "running", "read", "stop", "inspect"),
)


def fingerprint(state):
    return [len(state), hashlib.sha256(state).hexdigest()[:16]]


def violations(calls):
    """Yields each violation's rule and evidence."""
    named = _by_name(calls)
    commits = attempts.committed(named["turn"], named["endings"])
    states = {call.identity: call.result for call in named["applied"]}
    applied = {identity: state.split() for identity, state in states.items()}
    if named["unended"] and (last := named["unended"][-1]).result != 0:
        yield "ended", str(last)
    failed = {m for call in named["endings"] for m in call.result if call.result[m][0] == "failed"}
    explained = set()
    for own in _by_identity_and_name(calls):
        found, idle = _stopped(own)
        explained |= found
        yield from (("stopped", f"It has cancelled no message: {call}") for call in idle)
        yield from stops.violations(own)
    follow_ups = {each: identity for turn in commits for identity, each in turn.result["sent"]}
    follow_ups |= replies.as_sent(named["replies"])
    cancelled = {each for turn in commits for each in turn.result["cancelled"]}
    yield from _each_once(named["send"], follow_ups, cancelled, applied, failed | explained)
    yield from _each_was_sent(named["send"], follow_ups, named["endings"])
    yield from replies.violations(named["replies"], commits, named["turn"], named["endings"])
    yield from attempts.of_failures(named["gave up"], named["endings"])
    yield from attempts.of_tokens(named["turn"], named["revoked"], named["end"], named["endings"])
    yield from groups.violations(named["end"], named["endings"])
    yield from attempts.of_endings(commits, named["endings"], applied, explained)
    reads = named["read"] + named["inspect"]
    yield from streams.violations(reads, commits, named["endings"])
    yield from streams.of_superseded(reads, named["emitted"], named["turn"], named["revoked"])
    yield from attempts.of_steps(named["effect"], named["stepped"])
    for identity, own in applied.items():
        yield from _in_order([send for send in named["send"] if send.identity == identity], own)
    for turn in named["turn"]:
        final = states.get(turn.identity, "").encode()
        if turn.done and fingerprint(final[: turn.result["loaded"][0]]) != turn.result["loaded"]:
            yield "lost", f"The final state does not begin with what this loaded: {turn}"


def tally(calls):
    named = _by_name(calls)
    commits = attempts.committed(named["turn"], named["endings"])
    counts = attempts.tally(commits, named["took"], named["stepped"])
    counts |= groups.tally(named["end"], named["struck"])
    counts |= streams.tally(named["read"] + named["inspect"])
    counts |= replies.tally(named["replies"], commits)
    of_stops = Counter({"messages stopped": 0})
    for own in _by_identity_and_name(calls):
        of_stops.update({"messages stopped": len(_stopped(own)[0])} | stops.tally(own))
    return counts | of_stops


def _stopped(named):
    commits = attempts.committed(named["turn"], named["endings"])
    return stopped.find(named, attempts.cancelled_by(commits))


def _by_identity_and_name(calls):
    return map(_by_name, by_identity(calls).values())


def _by_name(calls):
    """A read of the final state counts only if it was answered."""
    named = defaultdict(list)
    for call in calls:
        if call.done or call.name not in ("applied", "endings", "rows", "replies"):
            named[call.name].append(call)
    return named


def _each_once(sends, follow_ups, cancelled, applied, unapplied):
    """`unapplied` has the messages that have failed or were stopped."""
    times = Counter(each for own in applied.values() for each in own)
    places = {each: identity for identity, own in applied.items() for each in own}
    may_have_arrived = {s.args["message"] for s in sends if s.done or s.outcome == UNKNOWN}
    for send in sends:
        message = send.args["message"]
        if send.done and places.get(message) != send.identity and message not in unapplied:
            yield "lost", f"It was never applied: {send}"
    for each, identity in follow_ups.items():
        if places.get(each) != identity and each not in cancelled and each not in unapplied:
            yield "lost", f"{each} was never applied, although the turn that sent it was"
    for each, count in times.items():
        if count > (each in may_have_arrived or each in follow_ups):
            yield "once", f"{each} was applied {count} times, last to {places[each]}"


def _each_was_sent(sends, follow_ups, endings):
    """For the messages that no state shows, because they have failed or were cancelled."""
    sent = {send.args["message"] for send in sends if send.done or send.outcome == UNKNOWN}
    sent |= follow_ups.keys()
    for call in endings:
        for message, (state, _) in call.result.items():
            if state in ("failed", "cancelled") and message not in sent:
                yield "once", f"{message} is {state} on {call.identity}, but nobody has sent it"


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
