"""Replies as the log has them."""

from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.faults.traffic.outcomes import Logged


def as_logged(messages):
    """The replies among the messages, by id."""
    return {
        each.message_id: {
            "about": [about.identity, about.message_id],
            "state": about.state,
            "data": each.data.decode(),
            "error": about.error,
        }
        for each in messages
        if (about := each.in_reply_to)
    }


def read_stored(log, identity):
    inbox = Inbox(ContinuityStore())
    with Logged(log, "replies", identity) as logged:
        listed = [each for each in inbox.list_messages(identity=identity) if each.in_reply_to]
        logged.result = as_logged(inbox.get(identity, each.message_id) for each in listed)
    return logged.call
