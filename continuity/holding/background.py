from continuity.concurrency.keeper import ConnectionKeeper
from continuity.concurrency.thread_pool import ThreadPool
from continuity.holding.renewer import Renewer


class Background:
    """The threads that all users of one database, or of one client, share."""

    def __init__(self, call_threads: int, keeper: ConnectionKeeper) -> None:
        self.calls = ThreadPool(call_threads, "continuity-call", keeper)
        self.renewer = Renewer(keeper)
