"""Judges the attempts at the inbox's messages, each of which did something else.

A message's result is the token of the attempt that committed it.
"""

import json


def committed(turns, endings):
    """The logged attempts that a done message names, in the order of their tokens."""
    named = {(call.identity, token) for call in endings for _, token in call.result.values()}
    found = (turn for turn in turns if turn.done and (turn.identity, turn.token) in named)
    return sorted(found, key=lambda turn: turn.token)


def of_endings(commits, endings, applied):
    """Yields each violation's rule and evidence."""
    for call in endings:
        own = [turn for turn in commits if turn.identity == call.identity]
        handed_to = {each: turn.token for turn in own for each in turn.result["handed"]}
        for message, (state, token) in call.result.items():
            if state == "done" and (token is None or handed_to.get(message) != token):
                yield "handed", f"{message} ended with attempt {token} on {call.identity}"
        yield from _cancels(own, call.result)
        handed = [each for turn in own for each in turn.result["handed"]]
        for message in handed:
            if call.result.get(message, [None])[0] != "done":
                yield "once", f"{message} is not done, although its turn has committed"
        if (state := applied.get(call.identity, handed)) != handed:
            rule = "once" if len(state) > len(handed) else "lost"
            yield rule, f"The state of {call.identity} is not what its commits saved: {state}"


def _cancels(commits, endings):
    """A turn cancels only its own identity's messages, so nothing races with a cancel."""
    handed, cancelled = set(), set()
    for turn in commits:
        handed.update(turn.result["handed"])
        cancelled.update((endings.keys() - handed) & set(turn.result["cancelled"]))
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
