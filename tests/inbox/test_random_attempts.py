"""Every attempt is another seeded random program of steps, takes, sends, cancels and failures."""

import asyncio
import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pytest
from asgiref.sync import sync_to_async

from continuity import testing
from continuity.store.messages import taking
from tests.support.inbox import send, state_of, states
from tests.support.stored import run

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

MESSAGES = 12
ORDERS = [7, 8, {"order": 7, "amount": 5}, {"amount": 5, "order": 7}]


class Declined(Exception):
    pass


@dataclass
class Effects:
    """What an attempt, or a step's call in it, believes that it has done."""

    seen: list = field(default_factory=list)
    sent: list = field(default_factory=list)
    timers: list = field(default_factory=list)
    keys: list = field(default_factory=list)

    def include(self, other):
        for name, values in other.items():
            getattr(self, name).extend(values)


class World:
    def __init__(self, inbox, seed):
        self.inbox, self.random = inbox, random.Random(seed)
        self.arrived = 0
        self.committed = {}
        self.recorded = defaultdict(set)
        self.reached = {}
        self.keys = defaultdict(set)
        self.wrong = []

    def arrive(self):
        if self.arrived < MESSAGES:
            self.arrived += 1
            send(self.inbox, str(self.arrived))

    def check(self, is_right, what):
        # A failed assertion in a handler would only be one more failed attempt.
        if not is_right:
            self.wrong.append(what)

    async def handle(self, turn):
        attempt, effects = Attempt(self, turn), Effects(seen=[turn.message.message_id])
        await attempt.run(effects, self.random.choice([0, 1, 2, 4, 8]))
        if (luck := self.random.random()) < 0.45:
            raise Declined
        if luck < 0.55:
            await sync_to_async(testing.take_over)("a")
        turns = json.loads(await turn.aload() or b"[]")
        turn.save(json.dumps([*turns, sorted(set(effects.seen))]).encode())
        await turn.acommit(turn.message.data)
        self.committed[turn.message.message_id] = effects


class Attempt:
    def __init__(self, world, turn):
        self.world, self.turn, self.random = world, turn, world.random
        self.message = turn.message.message_id
        self.counts = Counter()
        self.reached = world.reached[self.message] = set()

    async def run(self, effects, length, outer_key=None):
        actions = [self.take, self.take, self.send, self.reset_timer, self.arrive, self.step]
        if not outer_key:
            actions += [self.step, self.step, self.parallel_steps]
        for action in self.random.choices(actions, k=length):
            await action(effects, outer_key)

    async def take(self, effects, _):
        taken = await self.turn.atake_more(self.random.choice([1, 1, 2, 100]))
        effects.seen += [each.message_id for each in taken]

    async def send(self, effects, _):
        effects.sent.append(self.turn.send("out", b""))

    async def reset_timer(self, effects, _):
        effects.timers.append(data := str(self.random.random()))
        self.turn.cancel_message("timers", "idle")
        self.turn.send("timers", data.encode(), message_id="idle", delay=3600)

    async def arrive(self, effects, _):
        await sync_to_async(self.world.arrive)()

    async def step(self, effects, outer_key):
        name, args = self.random.choice("ab"), self.random.sample(ORDERS, self.random.randint(0, 1))
        if outer_key:
            args.append(outer_key)
        if args or not self.counts[name, "[]"]:
            await self.make_step(effects, name, args, 0 if outer_key else self.random.randint(0, 2))

    async def parallel_steps(self, effects, _):
        orders = self.random.choices(ORDERS, k=3)
        await asyncio.gather(*(self.make_step(effects, "p", [each], None) for each in orders))

    async def make_step(self, effects, name, args, length):
        """With no length, its call draws no random number, so that the seed decides the run."""

        async def call(key, *given):
            world.check(key not in world.recorded[self.message], "a recorded step ran again")
            world.keys[effect].add(key)
            inner = Effects(keys=[key])
            if length is not None:
                await self.run(inner, length, key)
                if self.random.random() < 0.25:
                    raise Declined
            return {"name": name, "args": given, "key": key, "effects": vars(inner)}

        world, equal = self.world, (name, json.dumps(args, sort_keys=True))
        self.counts[equal] += 1
        effect, before = (self.message, *equal, self.counts[equal]), self.counts.copy()
        try:
            result = await self.turn.astep(name, call, *args)
        except Declined:
            # Neither this step nor the steps inside its call keep their numbers.
            self.counts = before - Counter([equal])
            return
        world.check((result["name"], result["args"]) == (name, args), "another step's result")
        world.keys[effect].add(result["key"])
        world.recorded[self.message].add(result["key"])
        self.reached.update(result["effects"]["keys"])
        effects.include(result["effects"])


def run_random_attempts(inbox, store, seed):
    world = World(inbox, seed)
    inbox.handler("a", attempts=1000)(world.handle)
    while world.arrived < MESSAGES or set(states(inbox).values()) != {"done"}:
        for _ in range(world.random.randint(0, 6)):
            world.arrive()
        testing.make_due("a")
        inbox.drain()

    turns, committed = json.loads(state_of(store)), world.committed
    handed = sorted(each for turn in turns for each in turn)
    world.check(handed == sorted(states(inbox)), "a message is done, but was not seen once")
    for first, effects in committed.items():
        results = {inbox.get("a", each).result for each in effects.seen}
        world.check(results == {first.encode()}, "a message has another turn's result")
    world.check({len(each) for each in world.keys.values()} <= {1}, "an effect has two keys")
    keys = [key for each in world.keys.values() for key in each]
    world.check(len(keys) == len(set(keys)), "two effects have one key")
    sent = {each for effects in committed.values() for each in effects.sent}
    world.check(set(states(inbox, "out")) == sent, "a send is lost, or is a failed attempt's")
    timers = [each.encode() for effects in committed.values() for each in effects.timers]
    waiting = [inbox.get("timers", each) for each in states(inbox, "timers")]
    expected = [(each, "waiting") for each in timers[-1:]]
    world.check([(each.data, each.state) for each in waiting] == expected, "not the last timer")
    reported = {each.details["key"] for each in store.list_events(kind="step_abandoned")}
    left = {key for first in committed for key in world.recorded[first] - world.reached[first]}
    world.check(reported == left, "not the abandoned steps")
    return world


@pytest.mark.parametrize("seed", range(8))
def test_random_attempts_that_differ_commit_only_what_the_last_attempt_did(inbox, store, seed):
    assert run_random_attempts(inbox, store, seed).wrong == []
    run("verify")


def test_the_random_attempts_catch_a_store_that_puts_no_taken_message_back(
    local, store, monkeypatch
):
    monkeypatch.setattr(taking, "put_back_unhanded", lambda *args: None)
    assert "a message is done, but was not seen once" in run_random_attempts(local, store, 1).wrong
