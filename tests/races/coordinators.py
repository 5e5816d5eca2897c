"""A worker process with coordinators, the agents that they ask, and schedules' ticks.

An agent's identity begins with the way in which its message is meant to end. No two attempts ask
the same agents or give the same answer.
"""

import asyncio
import json
import logging
import os
import random
import time
from contextlib import suppress
from functools import partial
from uuid import uuid4

from continuity.errors import Unavailable
from continuity.inbox import Fail, Inbox
from continuity.store import ContinuityStore
from continuity.types import PENDING_STATES
from tests.faults.recording import Log
from tests.faults.traffic import traps

STATE_AFTER = {"done": "done", "failed": "failed", "lost": "failed"}
STATE_AFTER |= dict.fromkeys(["cancelled", "interrupted", "replaced", "erased"], "cancelled")
AGENTS_EACH = 4
# In seconds.
TTL, NEVER = 1, 86_400
MANY = 1000
# A worker stops itself after such a statement, if the test has made a file of that name.
TRAPS = {
    "asking": ("INSERT", "continuity_awaitedreply"),
    "replying": ("DELETE", "continuity_awaitedreply"),
    "ticking": ("UPDATE", "continuity_cronschedule"),
}


def way_of(agent):
    return agent.partition(":")[0]


def work(directory, pipe):
    """Sync handlers would take a connection for each slot, from a server that other tests share."""

    async def outlast(turn):
        """Answers only when its message has ended in another way."""
        while True:
            with suppress(Unavailable):
                found = await inbox.aio.get(turn.identity, turn.message.message_id, wait=NEVER)
                if not found or found.state not in PENDING_STATES:
                    turn.save(b"too late")
                    return "too late"
            await asyncio.sleep(0.1)

    async def tick(turn):
        log.note("tick", turn.identity, {"message": turn.message.message_id, "at": time.time()})
        turn.save((await turn.aload() or b"") + f"{turn.message.message_id} ".encode())
        stumble(turn)

    logging.disable(logging.ERROR)
    traps.after_each_lock(partial(spring_trap, directory))
    inbox, log = Inbox(ContinuityStore()), Log(directory, os.getpid())
    handlers = {"coordinator:": coordinate, "done:": answer, "failed:": give_up, "clock:": tick}
    for prefix, handler in (handlers | {"interrupted:": outlast, "erased:": outlast}).items():
        inbox.handler(prefix, attempts=MANY, ttl=TTL)(handler)
    # These hold their slots until a fault hits their worker, so the limit leaves some free.
    inbox.handler("lost:", attempts=1, ttl=TTL, limit=24)(outlast)
    inbox.run(concurrency=16)


async def coordinate(turn):
    state = json.loads(await turn.aload() or '{"asked": [], "heard": []}')
    for message in (turn.message, *await turn.atake_more(random.randint(1, 3))):
        if about := message.in_reply_to:
            heard = about.identity, about.message_id, about.state, message.data.decode()
            state["heard"].append([*heard, about.error])
        elif message.data == b"ask":
            ways = random.sample(list(STATE_AFTER), AGENTS_EACH)
            state["asked"] = [f"{way}:{uuid4().hex}" for way in ways]
            for agent in state["asked"]:
                ask(turn, agent)
            turn.send(turn.identity, "think again")
        else:
            think_again(turn, state["asked"])
    turn.save(json.dumps(state).encode())
    stumble(turn)


def ask(turn, agent):
    way = way_of(agent)
    waits = way in ("cancelled", "replaced") or (way == "erased" and random.random() < 0.5)
    turn.send(agent, "question", message_id="q", name="job", delay=NEVER * waits, reply=True)


def think_again(turn, agents):
    for agent in agents:
        if way_of(agent) == "cancelled":
            turn.cancel_message(agent, **random.choice([{"message_id": "q"}, {"name": "job"}]))
        elif way_of(agent) == "replaced":
            turn.send(agent, "a better question", name="job", delay=NEVER)
        # After an erasure the same id would make a new message.
        elif way_of(agent) != "erased" and random.random() < 0.5:
            ask(turn, agent)


async def answer(turn):
    turn.save(result := uuid4().hex.encode())
    stumble(turn)
    return result


async def give_up(turn):
    stumble(turn)
    raise Fail(uuid4().hex)


def stumble(turn):
    if turn.message.attempts == 1 and random.random() < 0.15:
        raise ValueError(uuid4().hex)


def spring_trap(directory, sql):
    for name, (verb, table) in TRAPS.items():
        if sql.startswith(verb) and table in sql:
            with suppress(FileNotFoundError):
                (directory / name).unlink()
                traps.stop_here()
