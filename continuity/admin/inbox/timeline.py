"""A turn as rows on one time axis: the waits, the attempts and their steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from continuity.admin.formats import badge, exact_duration, exactly, short_holder
from continuity.db.transactions import Transaction
from continuity.models import InboxMessage
from continuity.protocol.turns import step_slot_digest
from continuity.store.messages import attempt_list, steps
from continuity.store.messages.attempt_list import NumberedAttempt
from continuity.types import (
    CANCELLED,
    DONE,
    ERROR,
    HANDED_BACK,
    LOST,
    POSTPONED,
    RUNNING,
    WAITING,
    AttemptStep,
)

# Of each attempt. The last steps are shown, because an attempt hangs or fails in its last step.
MOST_STEPS = 100
# In percent of the axis, so that a short span stays visible.
THINNEST = 0.5
OUTCOMES = {
    RUNNING: (gettext_lazy("running"), "good"),
    DONE: (gettext_lazy("committed"), "good"),
    ERROR: (gettext_lazy("error"), "bad"),
    LOST: (gettext_lazy("lost"), "bad"),
    POSTPONED: (gettext_lazy("postponed"), ""),
    HANDED_BACK: (gettext_lazy("handed back"), ""),
    CANCELLED: (gettext_lazy("stopped"), ""),
    "recorded": ("", "good"),
    "reused": (gettext_lazy("reused"), ""),
    "left behind": (gettext_lazy("left behind"), "bad"),
    "no result": (gettext_lazy("no result"), "bad"),
    WAITING: ("", ""),
}


@dataclass
class Span:
    kind: str
    """Wait, attempt or step, in lower case."""
    label: str
    outcome: str
    start: datetime
    end: datetime | None
    """None if it is not known, as for a step that a lost worker had begun."""
    worker: str = ""
    error: str | None = None
    note: str = ""
    bar: dict[str, str] = field(default_factory=dict)

    @property
    def badge(self) -> str:
        return badge(*OUTCOMES[self.outcome]) if OUTCOMES[self.outcome][0] else ""

    @property
    def tone(self) -> str:
        return OUTCOMES[self.outcome][1]

    @property
    def began(self) -> str:
        return exactly(self.start)

    @property
    def took(self) -> str:
        if self.end is None or self.outcome == "reused":
            return ""
        return exact_duration(self.end - self.start)


def read(transaction: Transaction, row: InboxMessage, leader: InboxMessage) -> list[Span]:
    """`leader` is the message itself, unless another message's turn has taken it."""
    attempts = attempt_list.attempts_of(transaction, leader)
    outcomes = _StepOutcomes(attempts, steps.recorded_digests(transaction, leader))
    spans = list(_spans(row, attempts, outcomes, transaction.now))
    _draw(spans)
    return spans


def length(spans: Sequence[Span]) -> timedelta:
    return max(each.end or each.start for each in spans) - min(each.start for each in spans)


class _StepOutcomes:
    def __init__(self, attempts: Sequence[NumberedAttempt], recorded: Sequence[str]) -> None:
        self._recorded = set(recorded)
        # A step runs again only while it has no result, so its last run has made the result.
        self._last_runs = {
            name: step
            for each in attempts
            for name, step in zip(each.full_names, each.attempt.steps, strict=True)
            if not step.reused
        }
        has_committed = attempts and attempts[-1].attempt.outcome == DONE
        self._reached = set(attempts[-1].full_names) if has_committed else None

    def of(self, step: AttemptStep, full_name: str, is_running: bool) -> str:
        if step.reused:
            return "reused"
        if is_running and not step.ended_at:
            return RUNNING
        has_result = step_slot_digest(full_name) in self._recorded
        if not has_result or self._last_runs[full_name] is not step:
            return "no result"
        is_left = self._reached is not None and full_name not in self._reached
        return "left behind" if is_left else "recorded"


def _spans(
    row: InboxMessage, attempts: Sequence[NumberedAttempt], outcomes: _StepOutcomes, now: datetime
) -> Iterator[Span]:
    # A retry moves `due_at` behind the earlier attempts.
    was_retried = attempts and not row.leader and row.due_at > attempts[0].attempt.started_at
    since: datetime | None = row.sent_at if was_retried else row.due_at
    for before, (number, attempt, names) in zip((None, *attempts), attempts, strict=False):
        if since and since < attempt.started_at:
            missing = number - (before.number if before else 0) - 1
            label = _("%d attempts that are not kept") % missing if missing else _("Wait")
            yield Span("wait", label, WAITING, since, attempt.started_at)
        is_running, since = attempt.outcome == RUNNING, attempt.ended_at
        left_out = max(len(names) - MOST_STEPS, 0)
        yield Span(
            "attempt",
            _("Attempt %d") % number,
            attempt.outcome,
            attempt.started_at,
            now if is_running else attempt.ended_at,
            short_holder(attempt.holder),
            attempt.error,
            _("Its first %d steps are not shown.") % left_out if left_out else "",
        )
        for step, name in zip(attempt.steps[left_out:], names[left_out:], strict=True):
            outcome = outcomes.of(step, name, is_running)
            end = now if outcome == RUNNING else step.ended_at
            yield Span("step", step.name, outcome, step.started_at, end)
    # Nothing is known of the attempts that 0.2.0 made.
    has_waited = row.state == WAITING or (row.state == CANCELLED and not row.fencing_token)
    if has_waited and since and since < (until := row.ended_at or now):
        yield Span("wait", _("Wait") if row.ended_at else _("Waiting"), WAITING, since, until)


def _draw(spans: Sequence[Span]) -> None:
    if not spans:
        return
    origin, whole = min(each.start for each in spans), length(spans) or timedelta(seconds=1)
    for each in spans:
        width = max(100 * (((each.end or each.start) - each.start) / whole), THINNEST)
        left = min(100 * ((each.start - origin) / whole), 100 - width)
        each.bar = {"x": f"{left:.2f}", "width": f"{width:.2f}"}
