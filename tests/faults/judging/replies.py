"""Judges replies. Each ask of a committed attempt gets one, which tells how its message ended.

A reply is logged as what it is about, and as what it says. No traffic retries a failed message or
cancels one, so a message's last state is also its first end.
"""

from collections import Counter


def violations(stored, commits, turns, endings):
    """Yields each violation's rule and evidence. `stored` are the final reads of the replies."""
    ended = {(c.identity, m): ending for c in endings for m, ending in c.result.items()}
    replies = {(call.identity, m): reply for call in stored for m, reply in call.result.items()}
    counts = Counter((asker, *reply["about"]) for (asker, _), reply in replies.items())
    asks, were_read = set(_asks(commits)), {call.identity for call in stored}
    for ask in sorted(asks):
        if ask[0] in were_read and not counts[ask]:
            yield "unanswered", "{} has no reply about {}'s message {}".format(*ask)
    for ask, count in counts.items():
        if count > (ask in asks):
            rule = "answered twice" if ask in asks else "unasked"
            yield rule, "{} has {count} about {}'s message {}".format(*ask, count=count)
    for (asker, _), reply in replies.items():
        ending = ended.get(tuple(reply["about"]), (None, None))
        if not _tells(reply, *ending):
            yield "replies", f"The message ended as {ending}, but {asker} has {reply}"
    for turn in filter(has_heard_a_reply, turns):
        for message, reply in turn.result["heard"].items():
            if turn.identity in were_read and replies.get((turn.identity, message)) != reply:
                yield "replies", f"No such reply as {message} is stored: {turn}"


def as_sent(stored):
    """The identity of each reply, by its id. The rules for all messages then apply to it."""
    return {message: call.identity for call in stored for message in call.result}


def has_heard_a_reply(call):
    return call.name == "turn" and call.done and bool(call.result.get("heard"))


def tally(stored, commits):
    states = Counter(reply["state"] for call in stored for reply in call.result.values())
    asks = Counter(ask[1:] for ask in _asks(commits))
    return {
        "replies": states.total(),
        "replies about a failed message": states["failed"],
        "replies about a cancelled message": states["cancelled"],
        "asks that repeated an id": asks.total() - len(asks),
    }


def _asks(commits):
    """Each as the asker, and the identity and id of the message."""
    return ((turn.identity, *each) for turn in commits for each in turn.result.get("asked", ()))


def _tells(reply, state, token):
    """A result, or a failed message's error, is the token of the attempt that ended the message."""
    said = reply["state"], reply["data"]
    if state == "done":
        return (*said, reply["error"]) == (state, str(token), None)
    if state == "failed":
        return (*said, reply["error"]) == (state, "", str(token))
    return state == "cancelled" and said == (state, "")
