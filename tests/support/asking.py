"""An identity that asks others for replies, and what it has heard."""

from continuity.inbox import Inbox


def ask(store, *asked, asker="boss"):
    """One turn of the asker sends the message "job" to each."""

    def handle(turn):
        for identity in asked:
            turn.send(identity, identity.encode(), message_id="job", reply=True)

    inbox = Inbox(store)
    inbox.handler(asker)(handle)
    inbox.send(asker, b"", message_id="start")
    assert inbox.drain() == 1


def answer(store, prefix):
    """Runs the messages under the prefix. One whose data ends in "bad" fails."""

    def handle(turn):
        if turn.message.data.endswith(b"bad"):
            raise ValueError("<b>secret error")
        return b"secret from " + turn.message.data

    inbox = Inbox(store)
    inbox.handler(prefix, attempts=1)(handle)
    return inbox.drain()


def replies_to(store, asker="boss"):
    """Each reply's origin, state and data, sorted."""
    inbox = Inbox(store)
    whole = (inbox.get(asker, each.message_id) for each in inbox.list_messages(identity=asker))
    return sorted(
        (about.identity, about.message_id, about.state, each.data)
        for each in whole
        if (about := each.in_reply_to)
    )
