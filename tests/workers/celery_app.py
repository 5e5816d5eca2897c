"""A task that saves until its soft time limit strikes, and then saves once more."""

import os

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
