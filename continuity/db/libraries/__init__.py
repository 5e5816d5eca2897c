"""The private names of other libraries that connections and transactions need, a module for each.

`continuity/versions.py` says which versions they have been tested with.
"""
