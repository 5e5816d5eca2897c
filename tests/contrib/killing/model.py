"""A model that never gives the same reply twice, and the conversation as it sees it."""

import random
from dataclasses import asdict, dataclass

from tests.contrib.killing import log

GREETING, COMPLAINT = "hello", "my orders came broken"

# The orders that each reply to the complaint refunds: one, then the same and another twice.
FIRST_PLAN = [[0], [0, 1, 1], []]
OTHER_PLANS = [[], [1], [1, 2], [2, 2]]


@dataclass(frozen=True)
class Question:
    text: str


@dataclass(frozen=True)
class Call:
    id: str
    order: int


@dataclass(frozen=True)
class Result:
    call_id: str
    text: str


@dataclass(frozen=True)
class Answer:
    text: str


def reply(conversation):
    """A list of Calls, or of one Answer.

    The model follows FIRST_PLAN until the kill, so that every run passes the same points before it.
    """
    number = len(log.read("reply"))
    asked_at = max(at for at, each in enumerate(conversation) if isinstance(each, Question))
    calls = [each for each in conversation[asked_at:] if isinstance(each, Call)]
    rounds = len({each.id.rpartition("_")[0] for each in calls})
    if conversation[asked_at].text != COMPLAINT or rounds >= len(FIRST_PLAN) - 1:
        plan = []
    elif kills := log.read("killed"):
        plan = random.Random(f"{kills[-1]['at']} {number}").choice(OTHER_PLANS)
    else:
        plan = FIRST_PLAN[rounds]
    orders = [calls[0].order if calls and each == 0 else 10 * number + each for each in plan]
    parts = [Call(f"call_{number}_{at}", order) for at, order in enumerate(orders)]
    parts = parts or [Answer(f"answer {number}")]
    log.point("reply", parts=[asdict(each) for each in parts], to=list(map(repr, conversation)))
    return parts


def parts_of(entry):
    return [Call(**each) if "id" in each else Answer(**each) for each in entry["parts"]]
