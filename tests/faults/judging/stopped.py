"""Finds the messages that were stopped, and the interrupt that explains each.

An interrupt stops one message at most, so it excuses one cancelled message at most.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.faults.judging import attempts
from tests.faults.recording import UNKNOWN


@dataclass(frozen=True, eq=False)
class Request:
    """An interrupt that has found a begun message, or may have."""

    message: str | None
    start: float
    end: float


@dataclass(frozen=True, eq=False)
class Candidate:
    """A message that was cancelled after it had begun."""

    message: str
    begun_from: float
    begun_until: float
    taken: set | None
    """The ids of its followers, which stop it too. None if a take went unanswered."""

    def fits(self, request):
        is_named = self.taken is None or request.message in {None, self.message, *self.taken}
        return is_named and request.start < self.begun_until and self.begun_from < request.end


def find(named, cancelled_by_turns):
    """Returns the stopped messages, and the final interrupts that have stopped none.

    `named` has the calls of one identity, by name.
    """
    candidates = _candidates(named)
    own = [each for each in candidates if each.message not in cancelled_by_turns]
    stopped = _match(own, _requests(named), Candidate.fits)
    finals = {_request(c): c for c in named["stop"] if c.result and not c.args["grace"]}
    effective = _match(finals, candidates, lambda request, candidate: candidate.fits(request))
    return {each.message for each in stopped}, [finals[r] for r in finals if r not in effective]


def seen_cancelled(named):
    """By message, the time at which a caller first learned that it was cancelled."""
    seen = [call for call in named["await"] if call.result == "cancelled"]
    for call in (*named["read"], *named["inspect"]):
        if call.done and ["end", "cancelled"] in call.result["stream"]:
            seen.append(call)
    return {call.args["message"]: call.end for call in sorted(seen, key=lambda call: -call.end)}


def last_inspections(named):
    done = (call for call in named["inspect"] if call.done)
    return {call.args["message"]: call.result for call in sorted(done, key=lambda c: c.start)}


def _request(call):
    return Request(call.args["message"], call.start, call.end if call.done else math.inf)


def _requests(named):
    """Only the first copy of a send may interrupt, so its repeats make one request."""
    stops = [_request(call) for call in named["stop"] if call.result or call.outcome == UNKNOWN]
    sends = defaultdict(list)
    for call in named["send"]:
        if call.args.get("interrupt") and (call.done or call.outcome == UNKNOWN):
            sends[call.args["message"]].append(_request(call))
    return stops + [
        Request(None, min(each.start for each in copies), min(each.end for each in copies))
        for copies in sends.values()
    ]


def _candidates(named):
    turns, seen = named["turn"], seen_cancelled(named)
    commits = attempts.committed(turns, named["endings"])
    unanswered = Counter(call.args["message"] for call in named["taking"])
    unanswered.subtract(call.args["message"] for call in named["took"])
    taken = defaultdict(set)
    for call in named["took"]:
        taken[call.args["message"]].update(call.args["messages"])
    # A follower that was cancelled with its leader shows the leader's attempts, and does not count.
    by_attempts = {
        str(found["attempts"]): message
        for message, found in last_inspections(named).items()
        if found["state"] == "cancelled" and found["attempts"]
    }
    candidates = []
    for message in by_attempts.values():
        since, until = 0, seen.get(message, math.inf)
        if tokens := [turn.token for turn in turns if turn.args["message"] == message]:
            since = max((turn.end for turn in commits if turn.token < min(tokens)), default=0)
            later = (t for t in turns if t.token > max(tokens))
            until = min([until, *(turn.start for turn in later)])
        followers = None if unanswered[message] else taken[message]
        candidates.append(Candidate(message, since, until, followers))
    return candidates


def _match(seekers, partners, fits):
    """The seekers that get a partner of their own, in a maximum matching."""

    def place(seeker, tried):
        free_first = sorted(options[seeker], key=owners.__contains__)
        for partner in (each for each in free_first if each not in tried):
            tried.add(partner)
            if partner not in owners or place(owners[partner], tried):
                owners[partner] = seeker
                return True
        return False

    options = {seeker: [each for each in partners if fits(seeker, each)] for seeker in seekers}
    owners = {}
    return {seeker for seeker in seekers if place(seeker, set())}
