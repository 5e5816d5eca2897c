"""The blobs that this process last read or wrote, as bases for the deltas that it writes next.

A blob never changes and its id is never used again, so nothing here can be out of date. Reads do
not use it: a run begins by reading its checkpoint from the database, and stops if that is damaged.
"""

import threading
from collections import OrderedDict

from continuity.concurrency.per_process import PerProcess

MOST_BYTES = 16 * 1024 * 1024


class RecentBlobs(PerProcess):
    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._blobs: OrderedDict[tuple[str, str], bytes] = OrderedDict()
        self._size = 0

    def get(self, identity: str, blob_id: str) -> bytes | None:
        return self._blobs.get((identity, blob_id))

    def add(self, identity: str, blob_id: str, data: bytes) -> None:
        if len(data) > MOST_BYTES:
            return
        with self._lock:
            self._size += len(data) - len(self._blobs.pop((identity, blob_id), b""))
            self._blobs[identity, blob_id] = data
            while self._size > MOST_BYTES:
                self._size -= len(self._blobs.popitem(last=False)[1])
