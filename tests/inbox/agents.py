"""The inbox that the tests' worker processes run: on the client if they are given a server."""

import os
import time

from continuity.client import ContinuityClient
from continuity.inbox import Inbox

if url := os.environ.get("CONTINUITY_URL"):
    inbox = Inbox(ContinuityClient(url, os.environ["CONTINUITY_TOKEN"]))
else:
    from continuity.store import ContinuityStore

    inbox = Inbox(ContinuityStore())


@inbox.handler("slow", ttl=3600)
def slow(turn):
    turn.lost.wait(600)


@inbox.handler("stuck", max_duration=0.1)
def stuck(turn):
    time.sleep(600)


@inbox.handler("quick")
async def quick(turn):
    return b"done"
