"""Judges what a turn did after its stop. `named` has the calls of one identity, by name.

The rules for all messages see to a stopped turn's save and sends, because it has not committed.
"""

import math
from collections import defaultdict

from tests.faults.judging import attempts, stopped, streams
from tests.faults.recording import CLOCK_TOLERANCE


def violations(named):
    """Yields each violation's rule and evidence."""
    yield from _late_writes(named)
    yield from _changes_after_a_cancel(named)
    yield from _attempts_after_an_interrupt(named)
    for call in named["endings"]:
        for message, (state, token) in call.result.items():
            if state == "cancelled" and token is not None:
                yield "stopped", f"{message} on {call.identity} has the result of attempt {token}"


def has_stopped_a_turn(call):
    return call.name == "stop" and call.result is True


def tally(named):
    final = _final_times(named)
    return {
        "stopped turns that went on": sum(final[t.token] < t.end < math.inf for t in named["turn"]),
        "turns that wrapped up after an interrupt": sum(
            bool(turn.result.get("interrupted"))
            for turn in attempts.committed(named["turn"], named["endings"])
        ),
    }


def _final_times(named):
    """By token, a time at which the attempt's stop was final."""
    final = _deadlines(named, [call for call in named["stop"] if not call.args["grace"]])
    seen = stopped.seen_cancelled(named)
    for turn in named["turn"]:
        final[turn.token] = min(final[turn.token], seen.get(turn.args["message"], math.inf))
    return final


def _deadlines(named, stops):
    """An attempt that began before an interrupt is the one that it found, or was over already."""
    deadlines = defaultdict(lambda: math.inf)
    for stop in filter(has_stopped_a_turn, stops):
        at = stop.end + (stop.args["grace"] and stop.args["grace"] + CLOCK_TOLERANCE)
        for turn in named["turn"]:
            if turn.start < stop.start and at < turn.end:
                deadlines[turn.token] = min(deadlines[turn.token], at)
    return deadlines


def _late_writes(named):
    """Chunks and rows are refused once the stop is final, and all else once its grace is over."""
    final, overdue = _final_times(named), _deadlines(named, named["stop"])
    received = streams.received(named["read"] + named["inspect"])
    rows = {name for call in named["rows"] for name in call.result}
    chunks = [call for call in named["emitted"] if call.args["chunk"] in received]
    for call in chunks + [call for call in named["row"] if call.done or call.args["row"] in rows]:
        if call.start > (at := final[call.token]):
            yield "stopped", f"The stop was final at {at:.4f}: {call}"
    ended = attempts.named_by(named["endings"])
    # A commit begins after its handler has returned.
    writes = [
        (t, t.end) for t in named["turn"] if t.end < math.inf and (t.identity, t.token) in ended
    ]
    for call in (*named["took"], *named["effect"], *named["stepped"]):
        writes.append((call, call.args.get("asked_at", 0)))
    for call, asked_at in writes:
        if asked_at > (at := min(final[call.token], overdue[call.token])):
            yield "stopped", f"Its grace was over at {at:.4f}: {call}"


def _changes_after_a_cancel(named):
    """A cancelled message keeps its state, its attempts with their steps, and its chunks."""
    last = stopped.last_inspections(named)
    for call in named["inspect"]:
        is_cancelled = call.done and call.result["state"] == "cancelled"
        if is_cancelled and call.result != (later := last[call.args["message"]]):
            yield "stopped", f"It became {later}: {call}"
    for call in named["endings"]:
        for message in stopped.seen_cancelled(named).keys() & call.result.keys():
            if (state := call.result[message][0]) != "cancelled":
                yield "stopped", f"{message} on {call.identity} was cancelled, and then {state}"


def _attempts_after_an_interrupt(named):
    """Also before the stop is final. A follower is left out, because it goes back and runs."""
    last, began, interrupted = stopped.last_inspections(named), {}, {}
    for turn in sorted(named["turn"], key=lambda turn: -turn.start):
        began[turn.args["message"]] = turn.start
    for stop in sorted(filter(has_stopped_a_turn, named["stop"]), key=lambda stop: -stop.end):
        if began.get(stop.args["message"], math.inf) < stop.start:
            interrupted[stop.args["message"]] = stop.end
    for call in named["inspect"]:
        if call.done and call.start > interrupted.get(message := call.args["message"], math.inf):
            before, after = call.result["attempts"], last[message]["attempts"]
            if [each["began"] for each in before] != [each["began"] for each in after]:
                yield "stopped", f"It ran again, as {after}: {call}"
