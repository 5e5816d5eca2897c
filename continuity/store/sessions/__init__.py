"""The records that bind identities to sessions, and the sessions' snapshots."""
