"""Connections, transactions and SQL dialects. It knows none of the store's rules."""
