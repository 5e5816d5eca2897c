"""What every contender offers, for one identity."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

HOLDER = "benchmark"
TTL = 3600


@dataclass(frozen=True)
class Addresses:
    api: str
    api_token: str
    etcd: str


class Contender(ABC):
    """A new contender is ready to save. Every call raises unless it did its work."""

    name: ClassVar[str]

    def __init__(self, addresses: Addresses, identity: str) -> None:
        self.identity = identity
        self.version = 0

    @abstractmethod
    def save(self, data: bytes) -> None: ...

    @abstractmethod
    def load(self) -> bytes: ...


class Leasing(Contender):
    """A new contender holds the identity's lease."""

    @abstractmethod
    def acquire(self) -> None: ...

    @abstractmethod
    def release(self) -> None: ...

    def replace(self, data: bytes) -> bytes:
        """Acquires, loads, saves and releases. Returns what it loaded."""
        self.acquire()
        loaded = self.load()
        self.save(data)
        self.release()
        return loaded
