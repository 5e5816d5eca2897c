"""The tables. Only those in `__all__` are public: the others are exported for the store."""

from continuity.models.access import AccessGrant
from continuity.models.encryption import Encryption as Encryption
from continuity.models.events import AuditEvent as AuditEvent
from continuity.models.fences import Fence as Fence
from continuity.models.fences import Floor as Floor
from continuity.models.fences import Lease
from continuity.models.messages import InboxMessage as InboxMessage
from continuity.models.messages import Mailbox as Mailbox
from continuity.models.messages import Marker as Marker
from continuity.models.messages import MessagePart as MessagePart
from continuity.models.messages import RemovedSend as RemovedSend
from continuity.models.observed_leases import ObservedLease as ObservedLease
from continuity.models.overview import Overview as Overview
from continuity.models.prefixes import LimitLock as LimitLock
from continuity.models.prefixes import PausedPrefix as PausedPrefix
from continuity.models.replies import AwaitedReply as AwaitedReply
from continuity.models.schedules import CronSchedule as CronSchedule
from continuity.models.sessions import ContinuityRecord
from continuity.models.sessions import SessionOwner as SessionOwner
from continuity.models.snapshots import PastSnapshot as PastSnapshot
from continuity.models.snapshots import SessionSnapshot
from continuity.models.snapshots import SnapshotPart as SnapshotPart
from continuity.models.stops import PendingStop as PendingStop
from continuity.models.streams import Stream as Stream
from continuity.models.waiting import Waiter as Waiter
from continuity.models.waiting import Watcher as Watcher

__all__ = ["AccessGrant", "ContinuityRecord", "Lease", "SessionSnapshot"]
