"""Schedules that only testing.advance() makes due. They default to identity "a" and name "s"."""

from datetime import UTC, datetime, timedelta

from continuity import testing
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import PromoteTimers

WEEK = timedelta(weeks=1)
_HALF_A_WEEK_AWAY = datetime.now(UTC) + WEEK / 2
FIRST_TICK = _HALF_A_WEEK_AWAY.replace(second=0, microsecond=0)
WEEKLY = f"{FIRST_TICK.minute} {FIRST_TICK.hour} * * {FIRST_TICK.isoweekday()}"


def weekly(inbox_or_turn, identity="a", name="s", data=b"tick", cron=WEEKLY, **options):
    return inbox_or_turn.schedule(identity, name, data, cron=cron, **options)


def send_ticks(backend):
    """Runs no turn."""
    while backend_of(backend).run(PromoteTimers()):
        pass


def tick(backend):
    testing.advance(WEEK)
    send_ticks(backend)


def names(inbox, **filters):
    return [f"{each.identity}/{each.name}" for each in inbox.list_schedules(**filters)]


def messages(inbox, identity="a"):
    """The data and state of each, in the order of sending."""
    listed = inbox.list_messages(identity=identity)
    return [(inbox.get(identity, each.message_id).data, each.state) for each in listed]


def record(inbox, prefix="", **options):
    """Adds a handler, and returns the list of the messages that it is given."""
    handled = []
    inbox.handler(prefix, **options)(lambda turn: handled.append(turn.message))
    return handled
