"""A worker without Django. It carries a job on from wherever the last worker stopped.

CONTINUITY_URL=http://127.0.0.1:8000/api/continuity/ CONTINUITY_TOKEN=... \\
    python -m examples.sync_worker
"""

import json
import os
import sys

from continuity.client import ContinuityClient
from continuity.errors import LeaseHeld, StaleFencingToken

STEPS_PER_RUN = 3


def work(client: ContinuityClient) -> None:
    with client.hold("example:sync", ttl=30, wait=10) as agent:
        state = json.loads(agent.load() or '{"step": 0}')
        for _ in range(STEPS_PER_RUN):
            # The fence cannot take back an email or a payment, so check before such a step.
            if agent.lost.is_set():
                sys.exit("The lease may be gone; stopping.")
            state["step"] += 1
            agent.save(json.dumps(state).encode())
            print(f"saved step {state['step']}")


if __name__ == "__main__":
    with ContinuityClient(os.environ["CONTINUITY_URL"], os.environ["CONTINUITY_TOKEN"]) as client:
        try:
            work(client)
        except (LeaseHeld, StaleFencingToken) as error:
            sys.exit(f"Another worker has the agent. {error}")
