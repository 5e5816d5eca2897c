"""ContinuityRecord, SessionSnapshot and Lease may be read by anyone; only the store writes them."""

from continuity.models.access import AccessGrant
from continuity.models.events import AuditEvent
from continuity.models.fences import Fence, Floor, Lease
from continuity.models.sessions import ContinuityRecord, SessionOwner
from continuity.models.snapshots import PastSnapshot, SessionSnapshot, SnapshotPart

__all__ = [
    "AccessGrant",
    "AuditEvent",
    "ContinuityRecord",
    "Fence",
    "Floor",
    "Lease",
    "PastSnapshot",
    "SessionOwner",
    "SessionSnapshot",
    "SnapshotPart",
]
