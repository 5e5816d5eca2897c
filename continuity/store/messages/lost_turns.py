"""Says why a running message's lease ended without a word from its worker."""

from collections.abc import Mapping, Sequence

from continuity.db.transactions import Transaction
from continuity.models import AuditEvent, Fence, InboxMessage

Kind = AuditEvent.Kind

EXPIRED = "Its lease expired, because its worker died, froze or lost the database."
REVOKED = "Its lease was revoked."
REPAIRED = "Its lease ended when an operator reset or restored the agent."
SUPERSEDED = "Its lease ended when the agent's fence was raised."
CAUSES = EXPIRED, REVOKED, REPAIRED, SUPERSEDED
# The kind of an event, and its token less the token of the turn that it has ended.
_BY_EVENT: dict[tuple[str, int], str] = {
    (Kind.LEASE_REVOKED, 0): REVOKED,
    (Kind.LEASE_TAKEN_OVER, 1): EXPIRED,
    (Kind.RECORD_RESET, 1): REPAIRED,
    (Kind.SNAPSHOT_RESTORED, 1): REPAIRED,
}


def causes(
    transaction: Transaction, lost: Sequence[InboxMessage], fences: Mapping[str, Fence]
) -> dict[str, str]:
    """By identity. Only a fence that has moved past its turn's token costs a query."""
    tokens = {row.identity: row.fencing_token for row in lost}
    moved = [identity for identity, token in tokens.items() if fences[identity].fence != token]
    found = dict.fromkeys(tokens, EXPIRED) | dict.fromkeys(moved, SUPERSEDED)
    for some in transaction.chunks(moved):
        # The oldest is applied last, because it is the event that ended the lease.
        events = transaction.rows(AuditEvent).filter(identity__in=some).order_by("-pk")
        events = events.filter(kind__in=[kind for kind, _ in _BY_EVENT])
        for identity, kind, token in events.values_list("identity", "kind", "fencing_token"):
            found[identity] = _BY_EVENT.get((kind, token - tokens[identity]), found[identity])
    return found
