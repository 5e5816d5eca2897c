"""The contenders that can wait for a lock, and watch for changes."""

import json
from abc import ABC, abstractmethod
from base64 import b64decode
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from benchmarks.speed.contender import TTL, Addresses, Contender
from benchmarks.speed.etcd import Gateway, as_text
from benchmarks.speed.ours import InProcess, OverHTTP
from continuity.db.dialects.postgresql import PostgreSQL


class Waiting(Contender, ABC):
    """It locks one name and saves under another, so that the two are measured apart."""

    @classmethod
    def prepare_process(cls) -> None:
        """Called in the process that waits, which has no other contender."""

    @abstractmethod
    def locked(self, name: str) -> AbstractContextManager[object]:
        """Waits in the queue for the lock."""

    @abstractmethod
    def changes(self, identity: str) -> Iterator[bytes]:
        """First yields an empty item, which says that the watch will miss no change."""


class Listening(InProcess, Waiting):
    def locked(self, name: str) -> AbstractContextManager[object]:
        return self._store.hold(name, ttl=TTL, wait=TTL)

    def changes(self, identity: str) -> Iterator[bytes]:
        return (state.data if state else b"" for state in self._store.watch(identity))


class Polling(Listening):
    name = "Continuity in process, polling"

    @classmethod
    def prepare_process(cls) -> None:
        # Behaves as behind PgBouncer. A real PgBouncer would add its own delay.
        PostgreSQL.listen = lambda self: False  # type: ignore[method-assign]


class LongPolling(OverHTTP, Listening):
    pass


class EtcdWaiting(Gateway, Waiting):
    def __init__(self, addresses: Addresses, identity: str) -> None:
        super().__init__(addresses, identity)
        self._session = self._post("lease/grant", TTL=TTL)["ID"]

    @contextmanager
    def locked(self, name: str) -> Iterator[None]:
        key = self._post("lock/lock", name=as_text(name.encode()), lease=self._session)["key"]
        yield
        self._post("lock/unlock", key=key)

    def changes(self, identity: str) -> Iterator[bytes]:
        asked = {"create_request": {"key": as_text(identity.encode())}}
        stream = self._pool.request("POST", "/v3/watch", json=asked, preload_content=False)
        for line in stream:
            events = json.loads(line)["result"].get("events")
            yield b64decode(events[-1]["kv"]["value"]) if events else b""


WAITERS: tuple[type[Waiting], ...] = (Listening, Polling, LongPolling, EtcdWaiting)
