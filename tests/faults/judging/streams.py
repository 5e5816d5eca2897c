"""Judges what readers got. Every attempt emits other chunks, which the log knows by label."""

import math
from collections import defaultdict


def finished(reads):
    """The reads that went on to the end of their stream."""
    return [call for call in reads if call.done and _ending(call)]


def violations(reads, commits, endings):
    """Yields each violation's rule and evidence."""
    states = {(c.identity, m): state for c in endings for m, (state, _) in c.result.items()}
    emitted = {(t.identity, m): t.result.get("chunks") for t in commits for m in t.result["handed"]}
    for call in finished(reads):
        key, ending = (call.identity, call.args["message"]), _ending(call)
        if states.get(key, ending) != ending:
            yield "streams", f"The message is {states[key]}: {call}"
        elif key in emitted and _after_resets(call) != emitted[key]:
            yield "streams", f"The attempt that committed emitted {emitted[key]}: {call}"


def of_superseded(reads, emitted, turns, revoked):
    """No reader gets what an attempt emitted once it was revoked, or a later one had begun."""
    superseded, by_identity = defaultdict(lambda: math.inf), defaultdict(lambda: math.inf)
    for turn in sorted(turns, key=lambda turn: -turn.token):
        superseded[turn.identity, turn.token] = by_identity[turn.identity]
        by_identity[turn.identity] = min(by_identity[turn.identity], turn.start)
    for call in revoked:
        key = call.identity, call.token
        superseded[key] = min(superseded[key], call.start)
    labels = received(reads)
    for call in (each for each in emitted if each.args["chunk"] in labels):
        if call.start > (at := superseded[call.identity, call.token]):
            yield "fence", f"A reader got this, although it was superseded at {at:.4f}: {call}"


def received(reads):
    """The labels of all chunks that any reader got."""
    return {label for call in reads if call.done for label in _labels(call.result["stream"])}


def has_a_reset(call):
    return call.name == "read" and call.done and ["reset", None] in call.result["stream"]


def tally(reads):
    streams = [call for call in finished(reads) if _labels(call.result["stream"])]
    return {
        "streams read": len(streams),
        "streams resumed by cursor": sum(bool(call.result.get("resumed")) for call in streams),
        "streams with a reset": sum(map(has_a_reset, streams)),
    }


def _ending(call):
    kind, state = (call.result["stream"] or [(None, None)])[-1]
    return state if kind == "end" else None


def _after_resets(call):
    stream = call.result["stream"]
    resets = [at for at, (kind, _) in enumerate(stream) if kind == "reset"]
    return _labels(stream[max(resets, default=0) :])


def _labels(stream):
    return [label for kind, label in stream if kind == "data"]
