from continuity.concurrency.keeper import ConnectionKeeper
from continuity.concurrency.thread_pool import Pool
from continuity.holding.renewer import Renewer


class Background:
    """The threads that all users of one database, or of one client, share."""

    def __init__(self, call_threads: int, keeper: ConnectionKeeper) -> None:
        self.calls = Pool(call_threads, "continuity-call", keeper)
        self.renewer = Renewer(keeper)
