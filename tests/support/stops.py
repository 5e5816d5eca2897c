"""For the tests of interrupt(). They default to the message "m" of identity "a"."""

from datetime import UTC, datetime
from uuid import uuid4

from continuity.models import PendingStop
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import Done, TakeMore
from tests.support.inbox import claim, ending, send

# In seconds. No test outlasts this grace.
LONG = 3600


def begin(inbox, backend, *followers):
    """Claims "m" for a worker that hears nothing, and takes the followers. Returns the token."""
    send(inbox, "m", *followers)
    token = claim(backend, uuid4().hex).turns[0].grant.fencing_token
    if followers:
        backend_of(backend).run(TakeMore("a", "m", token, 1, len(followers)))
    return token


def commit(backend, message_id="m", token=1):
    done = Done(None, (), b"result")
    return backend_of(backend).run(ending(done, message_id=message_id, token=token))


def end_grace():
    """Stands in for waiting it out."""
    assert PendingStop.objects.exclude(stop_at=None).update(
        stop_at=datetime(2000, 1, 1, tzinfo=UTC)
    )


def outcomes(inbox, message_id="m"):
    return [each.outcome for each in inbox.list_attempts("a", message_id)]


def abandoned_steps(store):
    return [each.details["name"] for each in store.list_events(kind="step_abandoned")][::-1]
