"""For the tests of replies. By default "boss" asks for the message "m" of identity "a"."""

from uuid import uuid4

from continuity.inbox import Inbox
from continuity.protocol.calls import backend_of
from continuity.protocol.messages import Send
from continuity.protocol.turns import Done
from tests.support.inbox import claim, ending

# As heard() gives them.
DONE = "m", "done", b"result", None
CANCELLED = "m", "cancelled", b"", None


def question(message_id="m", identity="a", **options):
    """Its data is its id, as with send()."""
    return Send(identity, message_id, message_id.encode(), reply=True, **options)


def begin_turn(backend, identity):
    """As claim_next(), for a new message."""
    Inbox(backend).send(identity, b"")
    return claim_next(backend, identity)


def claim_next(backend, identity="a"):
    """Returns a function that makes the operation which ends that turn with an outcome."""
    [turn] = claim(backend, uuid4().hex, prefix=identity).turns
    key = identity, turn.message.message_id, turn.grant.fencing_token
    return lambda outcome: ending(outcome, *key)


def done(result=b"result", outbox=()):
    return Done(None, list(outbox), result)


def end(backend, outcome, identity="a"):
    """Claims the identity's next message, and ends that turn."""
    return backend_of(backend).run(claim_next(backend, identity)(outcome))


def in_a_turn(backend, identity, *outbox):
    """Commits a turn with that outbox. The identity must have nothing else to run."""
    Inbox(backend).send(identity, b"")
    assert end(backend, done(None, outbox), identity) == "done"


def ask(backend, *message_ids, asker="boss", identity="a", **options):
    questions = (question(each, identity, **options) for each in message_ids or "m")
    in_a_turn(backend, asker, *questions)


def replies_in(inbox, asker="boss"):
    """The whole messages, in the order of the asks."""
    listed = inbox.list_messages(identity=asker)
    return [inbox.get(asker, each.message_id) for each in listed if each.in_reply_to]


def summary(reply):
    about = reply.in_reply_to
    return about.message_id, about.state, reply.data, about.error


def heard(inbox, asker="boss"):
    """For each reply: the id and state of the message that ended, its result and its error."""
    return list(map(summary, replies_in(inbox, asker)))
