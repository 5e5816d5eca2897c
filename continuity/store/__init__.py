"""The store over the ORM: the only code that writes records, snapshots, leases and fences."""

from continuity.store.facade import ContinuityStore

__all__ = ["ContinuityStore"]
