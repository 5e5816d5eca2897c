"""What somebody wants to be woken for. Each is woken once, and then has to look for itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from continuity.waking.sights import Line, Sight, Wanted


@dataclass(eq=False)
class Interest(ABC):
    identity: str

    @abstractmethod
    def notices(self, sight: Sight) -> bool:
        """Whether the sight is a reason to wake. If so, it keeps what it found."""

    @abstractmethod
    def is_covered_by(self, wanted: Wanted) -> bool:
        """Whether a long poll for that would end when this is due to be woken."""


@dataclass(eq=False)
class Turn(Interest):
    ticket: int
    holder: str = ""
    answer_roll_call: Callable[[Line, bool], bool] | None = None
    """None if the waiter is another process's, which is then woken to answer for itself."""
    found: Line | None = None

    def notices(self, sight: Sight) -> bool:
        if (line := sight.lines.get(self.identity)) and line.calls(self.ticket):
            self.found = line
        return self.found is not None

    def is_covered_by(self, wanted: Wanted) -> bool:
        return wanted.tickets.get(self.identity, self.ticket + 1) <= self.ticket


@dataclass(eq=False)
class Change(Interest):
    seen: str | None
    found: str | None = None

    def notices(self, sight: Sight) -> bool:
        if (version := sight.versions.get(self.identity, self.seen)) != self.seen:
            self.found = version
        return self.found is not None

    def is_covered_by(self, wanted: Wanted) -> bool:
        return self.identity in wanted.versions and wanted.versions[self.identity] == self.seen


def wanted_by(interests: Iterable[Interest]) -> Wanted:
    tickets: dict[str, int] = {}
    versions: dict[str, str | None] = {}
    for each in interests:
        if isinstance(each, Turn):
            tickets[each.identity] = min(each.ticket, tickets.get(each.identity, each.ticket))
        elif (
            isinstance(each, Change) and versions.setdefault(each.identity, each.seen) != each.seen
        ):
            versions[each.identity] = None
    return Wanted(tickets, versions)
