"""ContinuityRecord, SessionSnapshot and Lease may be read by anyone; only the store writes them."""

from continuity.models.access import AccessGrant
from continuity.models.fences import Fence, Floor, Lease
from continuity.models.sessions import ContinuityRecord, SessionOwner, SessionSnapshot

__all__ = [
    "AccessGrant",
    "ContinuityRecord",
    "Fence",
    "Floor",
    "Lease",
    "SessionOwner",
    "SessionSnapshot",
]
