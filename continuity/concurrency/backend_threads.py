from continuity.concurrency.keeper import ConnectionKeeper
from continuity.concurrency.thread_pool import ThreadPool


class BackendThreads:
    """The threads that all users of one database, or of one client, share for async calls."""

    def __init__(self, size: int, keeper: ConnectionKeeper) -> None:
        self.calls = ThreadPool(size, "continuity-call", keeper)
        self.keeper = keeper
