"""How bytes are kept: compressed, encrypted, in parts, and with their history."""
