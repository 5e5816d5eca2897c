from continuity.concurrency.keeper import ConnectionKeeper
from continuity.concurrency.thread_pool import ThreadPool

# Blocked calls make room for others, up to this many times the usual number of connections.
GROWTH = 4


class BackendThreads:
    """The threads that all users of one database, or of one client, share for async calls."""

    def __init__(self, size: int, keeper: ConnectionKeeper) -> None:
        self.calls = ThreadPool(size, "continuity-call", keeper, max_size=GROWTH * size)
        self.keeper = keeper
