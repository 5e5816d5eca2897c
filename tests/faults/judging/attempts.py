"""Judges the attempts at the inbox's messages, each of which did something else.

A message's result, or its error if it has failed, is the token of the attempt that ended it.
"""

import json
import math
from collections import defaultdict


def committed(turns, endings):
    """The logged attempts that a done message names, in the order of their tokens."""
    named = named_by(endings)
    found = (turn for turn in turns if turn.done and (turn.identity, turn.token) in named)
    return sorted(found, key=lambda turn: turn.token)


def of_endings(commits, endings, applied, stopped):
    """Yields each violation's rule and evidence."""
    for call in endings:
        own = [turn for turn in commits if turn.identity == call.identity]
        handed_to = {each: turn.token for turn in own for each in turn.result["handed"]}
        for message, (state, token) in call.result.items():
            if state == "done" and (token is None or handed_to.get(message) != token):
                yield "handed", f"{message} ended with attempt {token} on {call.identity}"
        yield from _cancels(own, call.result, stopped)
        handed = [each for turn in own for each in turn.result["handed"]]
        for message in handed:
            if call.result.get(message, [None])[0] != "done":
                yield "once", f"{message} is not done, although its turn has committed"
        if (state := applied.get(call.identity, handed)) != handed:
            rule = "once" if len(state) > len(handed) else "lost"
            yield rule, f"The state of {call.identity} is not what its commits saved: {state}"


def of_failures(gave_up, endings):
    """An attempt that raises Fail fails the messages that it was handed, and nothing else does."""
    handed = {(call.identity, call.token): {*call.args["messages"]} for call in gave_up}
    for call in endings:
        failed = defaultdict(set)
        for message, (state, token) in call.result.items():
            if state == "failed":
                failed[token].add(message)
        for token, messages in failed.items():
            if messages != handed.get((call.identity, token)):
                yield "failed", f"{sorted(messages)} failed with attempt {token} on {call.identity}"


def of_tokens(turns, revoked, ends, endings):
    """No attempt ends a message if it was revoked, or if a later one began before its commit."""
    named, first_end, by_identity = named_by(endings), {}, defaultdict(list)
    for call in revoked:
        if (call.identity, call.token) in named:
            yield "fence", f"It has ended a message after this: {call}"
    for call in sorted(ends, key=lambda call: -call.start):
        first_end |= dict.fromkeys(map(tuple, call.args["turns"]), call.start)
    for turn in turns:
        by_identity[turn.identity].append(turn)
    for own in by_identity.values():
        superseded_at = math.inf
        for turn in sorted(own, key=lambda turn: -turn.token):
            key = turn.identity, turn.token
            if key in named and superseded_at < first_end.get(key, 0):
                yield "fence", f"It has committed, but another began at {superseded_at:.4f}: {turn}"
            superseded_at = min(superseded_at, turn.start)


def named_by(endings):
    return {(call.identity, token) for call in endings for _, token in call.result.values()}


def cancelled_by(commits):
    """A turn cancels only its own identity's messages, so nothing races with a cancel."""
    handed, cancelled = set(), set()
    for turn in commits:
        handed.update(turn.result["handed"])
        cancelled.update(set(turn.result["cancelled"]) - handed)
    return cancelled


def _cancels(commits, endings, stopped):
    cancelled = (cancelled_by(commits) | stopped) & endings.keys()
    for message in sorted(cancelled ^ {m for m in endings if endings[m][0] == "cancelled"}):
        yield "cancels", f"{message} is {endings[message][0]}"


def of_steps(effects, returns):
    """`effects` are the calls that steps made, and `returns` what the steps gave back."""
    recorded, key_of, step_of = {}, {}, {}
    for call in returns:
        result = call.args["got"]
        if result["step"] != call.args["step"]:
            yield "arguments", str(call)
        elif recorded.setdefault(_step(call), result) != result:
            yield "steps", f"Another attempt got {recorded[_step(call)]}: {call}"
    for call in effects:
        step, key = _step(call), call.args["key"]
        if key_of.setdefault(step, key) != key:
            yield "keys", f"It also had the key {key_of[step]}: {call}"
        if step_of.setdefault(key, step) != step:
            yield "keys", f"That is also the key of {step_of[key]}: {call}"
        if step in recorded and call.token > recorded[step]["token"]:
            yield "steps", f"Attempt {recorded[step]['token']} had recorded it: {call}"


def tally(commits, takes, returns):
    handed = {(turn.identity, turn.args["message"]): turn.result["handed"] for turn in commits}
    put_back = {
        (call.args["message"], each)
        for call in takes
        for each in call.args["messages"]
        if each not in handed.get((call.identity, call.args["message"]), [each])
    }
    return {
        "steps replayed": sum(call.args["got"]["token"] != call.token for call in returns),
        "taken messages put back": len(put_back),
    }


def _step(call):
    return json.dumps(call.args["step"])
