"""Adapters for agent frameworks. Each needs its own extra, and the core imports none of them."""
