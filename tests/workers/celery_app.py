"""A task that saves once more after its soft time limit, and one that drains an inbox."""

import os
import time

from celery import Celery
from celery.exceptions import SoftTimeLimitExceeded

app = Celery(broker=os.environ["BROKER_URL"], backend=os.environ["BROKER_URL"])


@app.task(name="work")
def work(identity):
    from continuity.store import ContinuityStore

    with ContinuityStore().hold(identity) as agent:
        try:
            while True:
                agent.save(b"thinking")
        except SoftTimeLimitExceeded:
            return agent.save(identity.encode()).session_id


@app.task(name="drain")
def drain(identity=None):
    from continuity.inbox import Inbox
    from continuity.store import ContinuityStore

    def handle(turn):
        if turn.message.data == b"slow" and turn.message.attempts == 1:
            time.sleep(60)
        turn.save((turn.load() or b"") + turn.message.data)

    inbox = Inbox(ContinuityStore())
    inbox.handler("")(handle)
    return inbox.drain(identity)
