"""What the management commands do to the store."""
