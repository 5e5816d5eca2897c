"""Judges the workers' commits. One commit may end several turns, and has an answer for each."""

ENDED = "done", "failed"


def violations(ends, endings):
    """Yields each violation's rule and evidence."""
    known = {call.identity for call in endings}
    ended = {(call.identity, *each) for call in endings for each in call.result.values()}
    for call in (each for each in ends if each.done):
        for (identity, token), state in zip(call.args["turns"], call.result, strict=True):
            if state in ENDED and identity in known and (identity, state, token) not in ended:
                yield "lost", f"Attempt {token} on {identity} left no message {state}: {call}"


def has_committed_a_group(call):
    return call.name == "end" and call.done and call.result.count("done") > 1


def tally(ends, strikes):
    """A group counts as struck if a fault found it begun and not yet answered."""
    groups = [call for call in ends if len(call.args["turns"]) > 1]

    def is_struck(group):
        return any(
            strike.args["turns"] == group.args["turns"] and group.start < strike.start < group.end
            for strike in strikes
        )

    return {
        "groups committed": sum(map(has_committed_a_group, groups)),
        "groups struck": sum(map(is_struck, groups)),
        "groups refused as stale": sum(call.error == "stale_fencing_token" for call in groups),
    }
