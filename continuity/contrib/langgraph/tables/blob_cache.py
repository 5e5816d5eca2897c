"""A cache of the blobs that this process last read or wrote, as bases for its next deltas.

A blob never changes and its id is never reused, so the cache cannot be out of date. Reads bypass
it: a run begins by reading its checkpoint from the database, and stops if that is damaged.
"""

import threading
from collections import OrderedDict

from continuity.concurrency.per_process import PerProcess

MAX_BYTES = 16 * 1024 * 1024


class BlobCache(PerProcess):
    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._blobs: OrderedDict[tuple[str, str], bytes] = OrderedDict()
        self._size = 0

    def get(self, identity: str, blob_id: str) -> bytes | None:
        return self._blobs.get((identity, blob_id))

    def add(self, identity: str, blob_id: str, data: bytes) -> None:
        if len(data) > MAX_BYTES:
            return
        with self._lock:
            self._size += len(data) - len(self._blobs.pop((identity, blob_id), b""))
            self._blobs[identity, blob_id] = data
            while self._size > MAX_BYTES:
                self._size -= len(self._blobs.popitem(last=False)[1])
