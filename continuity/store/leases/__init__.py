"""Fences, the leases on them, and the fence check that every write begins with."""
