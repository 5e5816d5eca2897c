"""The files that continuity_export writes and continuity_import reads."""
