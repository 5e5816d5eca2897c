"""What a caller can wait for. It is woken once, and then makes its own call to the store."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from continuity.waking.polls import WORK, PollRequest, PollResult, QueueHead


@dataclass(eq=False)
class Subscription(ABC):
    identity: str

    @abstractmethod
    def notices(self, sight: PollResult) -> bool:
        """Whether the sight is a reason to wake the caller. If so, this records what was seen."""

    @abstractmethod
    def is_covered_by(self, wanted: PollRequest) -> bool:
        """Whether a long poll for `wanted` would also report what this interest waits for."""


@dataclass(eq=False)
class Ticket(Subscription):
    """Waits until this ticket is first in line for a free lease, or has been passed over."""

    ticket: int
    holder: str = ""
    answer_roll_call: Callable[[QueueHead, bool], bool] | None = None
    """None if the waiter is a client's long poll. That is woken instead, to answer for itself."""
    found: QueueHead | None = None

    def notices(self, sight: PollResult) -> bool:
        if (line := sight.lines.get(self.identity)) and line.calls(self.ticket):
            self.found = line
        return self.found is not None

    def is_covered_by(self, wanted: PollRequest) -> bool:
        return wanted.tickets.get(self.identity, self.ticket + 1) <= self.ticket


@dataclass(eq=False)
class Change(Subscription):
    """Waits for a version of the identity's snapshot other than the one that was seen."""

    seen: str | None
    found: str | None = None

    def notices(self, sight: PollResult) -> bool:
        if (version := sight.versions.get(self.identity, self.seen)) != self.seen:
            self.found = version
        return self.found is not None

    def is_covered_by(self, wanted: PollRequest) -> bool:
        return self.identity in wanted.versions and wanted.versions[self.identity] == self.seen


@dataclass(eq=False)
class Ending(Subscription):
    """Waits until a message has ended or is gone."""

    message_id: str
    has_ended: bool = False

    @property
    def key(self) -> str:
        return f"{self.identity}/{self.message_id}"

    def notices(self, sight: PollResult) -> bool:
        self.has_ended |= self.key in sight.endings
        return self.has_ended

    def is_covered_by(self, wanted: PollRequest) -> bool:
        return self.key in wanted.endings


class Work(Subscription):
    """Waits until a claim under one of these prefixes may find a message."""

    def __init__(self, prefixes: Sequence[str]) -> None:
        super().__init__(WORK)
        self.prefixes = frozenset(prefixes)
        self.is_there = False

    def notices(self, sight: PollResult) -> bool:
        self.is_there |= not self.prefixes.isdisjoint(sight.work)
        return self.is_there

    def is_covered_by(self, wanted: PollRequest) -> bool:
        return self.prefixes.issubset(wanted.work)


def wanted_by(interests: Iterable[Subscription]) -> PollRequest:
    tickets: dict[str, int] = {}
    versions: dict[str, str | None] = {}
    endings: set[str] = set()
    work: set[str] = set()
    for each in interests:
        if isinstance(each, Ticket):
            tickets[each.identity] = min(each.ticket, tickets.get(each.identity, each.ticket))
        elif isinstance(each, Ending):
            endings.add(each.key)
        elif isinstance(each, Work):
            work |= each.prefixes
        elif isinstance(each, Change):
            # If two watchers have seen different versions, any version is news to one of them.
            agree = versions.get(each.identity, each.seen) == each.seen
            versions[each.identity] = each.seen if agree else None
    return PollRequest(tickets, versions, sorted(endings), sorted(work))
