"""Judges a run's log. It knows nothing of the store but what the calls returned."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from tests.faults.judging import messages
from tests.faults.judging.ordering import first_unexplained
from tests.faults.judging.states import WRITES, State
from tests.faults.recording import CLOCK_TOLERANCE, by_identity

RULES = {
    "tokens": "A token was handed out twice, or a fence fell",
    "fence": "A superseded worker's call took effect",
    "versions": "A write took effect that the compare-and-set should have refused",
    "reads": "A read missed an acknowledged write, or saw one that cannot have happened by then",
    "leases": "A live lease was taken by another holder",
    "lost": "An acknowledged message, or what a turn had committed, is gone",
    "once": "A message changed its agent twice, or without having been sent",
    "order": "A message overtook one that was sent before it",
    "handed": "A message is done, but the attempt that committed was not handed it",
    "failed": "The messages that failed are not those of an attempt that raised Fail",
    "cancels": "A committed cancel had no effect, or one that never committed had",
    "arguments": "A step gave back the result of another step, or of other arguments",
    "keys": "An effect had two keys, or two effects had one",
    "steps": "A step ran again, or changed its result, after it had been recorded",
    "streams": "A reader of a finished stream does not have the committed attempt's chunks",
    "stopped": "A turn took effect after its stop was final, or its message ran again",
    "unanswered": "A committed turn asked for a reply, and none came",
    "answered twice": "An identity got more than one reply about a message",
    "unasked": "A reply came, although no attempt that committed had asked for it",
    "replies": "A reply does not tell how its message ended",
    "ended": "A message did not end although the faults had stopped",
    "errors": "A call failed in a way that no fault excuses",
    "traffic": "The run did too little to prove anything",
    "restore": "Restoring a backup did not do what is promised",
}
EXPECTED_ERRORS = {
    *(None, "held", "lost", "false", "unavailable", "interrupted", "planned"),
    *("stale_fencing_token", "stale_generation", "stale_checkpoint_version", "binding_mismatch"),
    # A repeat that the store cannot tell from a late copy. Its outcome is unknown.
    "stale_request",
}
# At least one call in so many must be of that kind.
RAREST = {"acknowledged writes": 20, "loads": 40, "takeovers": 200, "stale writes refused": 200}
# Every run must have some of these.
GROUPS = "groups committed", "groups struck"
OF_MESSAGES = "streams read", "streams with a reset", "messages stopped", "replies"
# In bytes. From this size on, a snapshot is stored as a delta.
LARGE = 128 * 1024
TRAFFIC = {
    "leases in a batch": lambda call: call.rides_along and call.name not in messages.CALLS,
    "large saves": lambda call: call.name == "save" and call.args.get("size", 0) >= LARGE,
    "holds": lambda call: call.name == "hold",
    "saves in a hold": lambda call: call.name == "put" and call.identity.startswith("held:"),
    "graph runs": lambda call: call.name == "put" and call.identity.startswith("langgraph:"),
    "sends": lambda call: call.name == "send",
    "turns": lambda call: call.name == "turn",
}


@dataclass(frozen=True)
class Violation:
    rule: str
    evidence: str

    def __str__(self):
        return f"{RULES[self.rule]}:\n  {self.evidence}"


def violations(calls, initial=None):
    found = [Violation("errors", str(call)) for call in calls if not _is_excused(call)]
    of_inbox = [call for call in calls if call.name in messages.CALLS]
    found += [Violation(*each) for each in messages.violations(of_inbox)]
    others = (call for call in calls if call.name not in messages.CALLS)
    for identity, own in by_identity(others).items():
        found += _holds_taken_before_they_were_lost(own)
        found += _early_takeovers(own)
        if unexplained := first_unexplained(own, (initial or {}).get(identity, State())):
            call, rule, states = unexplained
            found.append(Violation(rule, f"{call}\n  The identity was one of: {states}"))
    return found


def tally(calls):
    counts = Counter(operations=sum(call.is_an_operation for call in calls))
    counts["acknowledged writes"] = sum(call.done and call.name in WRITES for call in calls)
    counts["loads"] = sum(call.done and call.name == "load" and bool(call.result) for call in calls)
    counts["takeovers"] = sum(len(_takeovers(own)) for own in by_identity(calls).values())
    counts["stale writes refused"] = sum(call.error == "stale_fencing_token" for call in calls)
    counts["unknown writes"] = sum(c.outcome == "unknown" and c.name in WRITES for c in calls)
    counts["interrupted calls"] = sum(call.error == "interrupted" for call in calls)
    for kind, is_of_kind in TRAFFIC.items():
        counts[kind] = sum(call.done and is_of_kind(call) for call in calls)
    counts.update(messages.tally(calls))
    return counts


def shortfalls(counts, operations):
    needed = {"operations": operations} | {kind: operations / n for kind, n in RAREST.items()}
    needed |= dict.fromkeys(GROUPS + OF_MESSAGES, 1)
    return [
        Violation("traffic", f"{counts[kind]} {kind}, of at least {least:g}")
        for kind, least in needed.items()
        if counts[kind] < least
    ]


def _is_excused(call):
    return call.error in EXPECTED_ERRORS or (call.name, call.error) == ("hold", "lease_held")


def _takeovers(calls):
    """Successive grants to different holders, where nobody had tried to end the first."""
    grants = sorted((c for c in calls if c.name == "acquire" and c.done), key=lambda c: c.result)
    endings = defaultdict(list)
    for call in calls:
        if call.name in ("release", "revoke") and call.outcome != "refused":
            endings[call.token].append(call)
    return [
        (old, new)
        for old, new in pairwise(grants)
        if old.worker != new.worker
        and not any(each.start < new.end for each in endings[old.result])
    ]


def _early_takeovers(calls):
    """A lease lasts one TTL from when it was asked for or renewed, if not longer."""
    renewed = defaultdict(float)
    for call in calls:
        if call.name == "renew" and call.done:
            renewed[call.token] = max(renewed[call.token], call.start)
    for old, new in _takeovers(calls):
        live_until = max(old.start, renewed[old.result]) + old.args["ttl"]
        if new.end < live_until - CLOCK_TOLERANCE:
            yield Violation("leases", f"{new}\n  Live until {live_until:.4f} was: {old}")


def _holds_taken_before_they_were_lost(calls):
    """A hold's renewals are not logged, so its lease counts as live until `lost` is set."""
    held_at = defaultdict(float)
    for call in calls:
        held_at[call.token] = max(held_at[call.token], call.held_at)
    holds = sorted((c for c in calls if c.name == "hold" and c.done), key=lambda c: c.result)
    for old, new in pairwise(holds):
        if new.end < (until := held_at[old.result]) - CLOCK_TOLERANCE:
            yield Violation("leases", f"{new}\n  Not yet lost at {until:.4f} was: {old}")
