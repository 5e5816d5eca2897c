"""Guesses from the events whether an outside provider issues an identity's fencing tokens."""

from django.db.models import Max, Q

from continuity.admin.identity_page import IdentityPage
from continuity.models import AuditEvent, Floor
from continuity.models.events import ACQUISITIONS

Kind = AuditEvent.Kind
TOKEN_EVENTS = [*ACQUISITIONS, Kind.IDENTITY_IMPORTED]
RECORD_EVENTS = [Kind.RECORD_CREATED, Kind.RECORD_REBOUND, Kind.RECORD_RESET]
RAISED_BY_OPERATOR = Q(
    by_operator=True,
    kind__in=[Kind.LEASE_REVOKED, Kind.RECORD_RESET, Kind.SNAPSHOT_RESTORED, Kind.RECORD_DELETED],
)


def seem_in_use(page: IdentityPage) -> bool:
    """True only if a token was not the store's. Events get pruned, so a gap proves nothing."""
    if page.lease.state != "free" or page.is_kept_by_adapter:
        return False
    tokens = AuditEvent.objects.filter(identity=page.identity).aggregate(
        ours=Max("fencing_token", filter=Q(kind__in=TOKEN_EVENTS) | RAISED_BY_OPERATOR),
        bound=Max("fencing_token", filter=Q(kind__in=RECORD_EVENTS), default=0),
    )
    saved = page.sessions.aggregate(token=Max("fencing_token", default=0))["token"]
    written = max(tokens["bound"], saved)
    if not page.lease.row.ever_leased:
        return bool(written or page.record)
    if (ours := tokens["ours"]) is None:
        return False
    # A revocation or a failed turn leaves the fence one above the store's last token.
    fence = page.lease.row.fence
    return bool(written > ours or (fence > ours + 1 and not Floor.objects.filter(fence=fence)))
