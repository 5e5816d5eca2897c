"""What a look at the store asks about, and what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from continuity.types import SnapshotInfo

# A first waiter that has left a free lease alone for this long may be dead.
STALLED_AFTER_MS = 400
# A live first waiter takes a free lease sooner than this.
DESERTED_AFTER_MS = 800
NO_SNAPSHOT = ""
# Stands in for an identity in hints about work. No real identity has a slash.
WORK = "/work"


@dataclass(frozen=True)
class QueueHead:
    """The front of an identity's line of waiters."""

    fence: int
    free_ms: int | None
    """How long the lease has been free, or None while it is live.

    Clocks can jump, so this only starts a roll call, and never removes a waiter by itself.
    """
    first_ticket: int | None
    first_beats: int
    """Rises when the first waiter shows that it is alive, and just before it is passed over."""

    @property
    def is_stalled(self) -> bool:
        return self.first_ticket is not None and (self.free_ms or 0) >= STALLED_AFTER_MS

    def calls(self, ticket: int) -> bool:
        """Whether it is that ticket's turn, or the ticket has been passed over."""
        if self.first_ticket is None or self.first_ticket > ticket:
            return True
        return self.first_ticket == ticket and self.free_ms is not None


@dataclass(frozen=True)
class PollRequest:
    tickets: Mapping[str, int] = field(default_factory=dict)
    """By identity, the lowest ticket among the waiters that this look is for."""
    versions: Mapping[str, str | None] = field(default_factory=dict)
    """By identity, the version that its watchers have seen. None differs from every version."""
    endings: Sequence[str] = ()
    """Messages, each as its identity, a slash and its id."""
    work: Sequence[str] = ()
    """The prefixes of idle workers."""

    @property
    def watched(self) -> set[str]:
        """The identities that need a Watcher row. Without one, their changes notify nobody."""
        return {*self.versions, *map(identity_in, self.endings), *([WORK] if self.work else [])}

    @property
    def identities(self) -> set[str]:
        return {*self.tickets, *self.watched}

    def only(self, identities: set[str]) -> "PollRequest":
        return PollRequest(
            {key: ticket for key, ticket in self.tickets.items() if key in identities},
            {key: version for key, version in self.versions.items() if key in identities},
            [each for each in self.endings if identity_in(each) in identities],
            self.work if WORK in identities else (),
        )


def identity_in(message_key: str) -> str:
    return message_key.partition("/")[0]


@dataclass(frozen=True)
class PollResult:
    lines: Mapping[str, QueueHead] = field(default_factory=dict)
    """The lines whose lease is free, or that have passed over the wanted ticket."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """The current versions that differ from those that were seen."""
    forbidden: frozenset[str] = frozenset()
    waited: bool = False
    """Whether the look waited for news. If not, its caller should pause before the next."""
    endings: Sequence[str] = ()
    """The messages that have ended or are gone."""
    work: Sequence[str] = ()
    """The prefixes under which a claim may find a message."""
    next_marker_ms: int | None = None
    """If work was asked about, how soon the next timer or retry is due."""

    def has_news(self, wanted: PollRequest) -> bool:
        return bool(self.versions or self.forbidden or self.endings or self.work) or any(
            line.is_stalled or line.calls(wanted.tickets[identity])
            for identity, line in self.lines.items()
        )


def version_at(session_id: str, generation: int, checkpoint_version: int, revision: str) -> str:
    return f"{session_id}/{generation}/{checkpoint_version}/{revision}"


def version_of(info: SnapshotInfo | None) -> str:
    if info is None:
        return NO_SNAPSHOT
    return version_at(info.session_id, info.generation, info.checkpoint_version, info.revision)
