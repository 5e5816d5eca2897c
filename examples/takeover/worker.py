"""A worker that replays a conversation from wherever the store says it stopped."""

import json
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import django
from django.conf import settings

from continuity.errors import StaleFencingToken
from examples.takeover.transcript import Message

IDENTITY = "demo:assistant"
TTL = 2
LONGEST_WAIT = 60


@dataclass(frozen=True)
class Holding:
    token: int
    state: bytes | None


@dataclass(frozen=True)
class Saved:
    turn: int
    version: int


@dataclass(frozen=True)
class Refused:
    reason: str
    knew_it_had_lost: bool


def set_up_django(database: Path, *more_apps: str) -> None:
    apps = ["django.contrib.auth", "django.contrib.contenttypes", "continuity"]
    settings.configure(
        INSTALLED_APPS=[*apps, *more_apps],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    )
    django.setup()


def state_after(messages: list[Message]) -> bytes:
    return json.dumps({"turn": len(messages), "messages": messages}).encode()


def work(name: str, database: Path, messages: list[Message], parent: Connection) -> None:
    """Takes a turn whenever the parent says so, as if a model had just answered."""
    set_up_django(database)
    from continuity.store import ContinuityStore

    with ContinuityStore().hold(IDENTITY, holder=name, ttl=TTL, wait=LONGEST_WAIT) as agent:
        state = agent.load()
        parent.send(Holding(agent.fencing_token, state))
        so_far = json.loads(state)["messages"] if state else []
        while parent.recv():
            so_far.append(messages[len(so_far)])
            had_lost = agent.lost.is_set()
            try:
                info = agent.save(state_after(so_far))
            except StaleFencingToken as error:
                parent.send(Refused(str(error), had_lost))
            else:
                parent.send(Saved(len(so_far), info.checkpoint_version))
