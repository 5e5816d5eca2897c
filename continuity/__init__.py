"""Fenced leases, records and snapshots for agents that outlive their processes."""
