"""The calls that the store and the client share. Nothing here imports Django."""
