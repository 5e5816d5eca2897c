"""On random graphs, run_turn() with failures pauses and pays as plain LangGraph does without.

SEEDS=50 tries that many graphs for each kind of failure.
"""

import os
import random
from itertools import count

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from continuity.contrib.langgraph import late_answers
from continuity.contrib.langgraph.operations import ThreadWrite
from continuity.inbox import current_turn
from continuity.protocol.calls import backend_of
from tests.contrib.graph_turns import Chat, Flaky, Ledger
from tests.contrib.graphs import DeltaLog, Log, log_of, on

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("SEEDS", "1"))
MESSAGES = 7
UNKNOWN = "0" * 32


def random_graph(seed, saver, has_tasks, point, pay):
    """Each question is named after its node, the request and its place in the node."""
    chance, numbers = random.Random(seed), count()

    def asker(name, questions):
        def ask(state):
            request = [line for line in state["log"] if line.startswith("request")][-1]
            answers = []
            for number in range(questions):
                point(name, "before", number)
                answers.append(interrupt(f"{name} {request} {number}"))
            point(name, "answered")
            line = f"{name} {request} {answers}"
            if all(answers):
                pay(line)
            point(name, "paid")
            return {"log": [line]}

        return ask

    def caller(name, inner, is_task):
        def call(state):
            point(name, "calls")
            given = {"log": state["log"]}
            log = (inner(given).result() if is_task else inner.invoke(given))["log"]
            point(name, "called")
            return {"log": [line for line in log if line not in state["log"]]}

        return call

    def node(name, depth):
        kind = chance.choice(
            ["asks", "asks", "subgraph", "memory", "task"][: 5 if depth < 2 else 1]
        )
        if kind == "asks":
            return asker(name, chance.choice([0, 1, 2, 2, 3] if depth else [1, 2, 3]))
        if kind == "task" and has_tasks:
            return caller(name, task(name=name)(asker(name, 2)), True)
        return caller(name, graph(depth + 1, Log, True if kind == "memory" else None), False)

    def graph(depth, state, checkpointer):
        builder, before = StateGraph(state), START
        for _ in range(chance.choice([1, 2]) if depth else 2):
            names = [f"n{next(numbers)}" for _ in range(chance.choice([1, 1, 2]))]
            for name in names:
                builder.add_node(name, node(name, depth)).add_edge(before, name)
            before = names
        return builder.compile(checkpointer)

    return graph(0, chance.choice([Log, DeltaLog]), saver)


class Side:
    """Our graph or the plain one. Their interrupt ids differ, so moves name questions by text."""

    def __init__(self):
        self.ids, self.waiting = {"unknown": UNKNOWN}, []

    def seen(self, result):
        asked = {each.value: each.id for each in result.get("__interrupt__", ())}
        self.ids |= asked
        self.waiting = sorted(asked)
        return result["log"], self.waiting

    def input_for(self, move):
        if isinstance(move, str):
            return {"log": [move]}
        if isinstance(move, bool):
            return Command(resume=move)
        return Command(resume={self.ids[name]: answer for name, answer in move.items()})


def next_move(chance, number, side, moves):
    def answer():
        return chance.random() < 0.75

    if not moves or chance.random() < (0.1 if side.waiting else 0.7):
        return f"request {number}"
    maps = [each for each in moves if isinstance(each, dict)]
    kind = chance.choice(["right"] * 4 + ["bare", "bare", "any", "any", "repeated"])
    if kind == "repeated" and maps:
        return chance.choice(maps[-2:])
    if kind == "bare" and len(side.waiting) < 2:
        return answer()
    names = side.waiting if kind == "right" and side.waiting else sorted(side.ids)
    return {name: answer() for name in chance.sample(names, chance.randint(1, min(2, len(names))))}


def for_plain_langgraph(move, waiting):
    """Avoids the two cases in which plain LangGraph gives an answer to the wrong question.

    It keeps an answer without an id for the node's next question, so such an answer gets an id
    here. It takes the id of a node's first question for the current question's, so that id is left
    out.
    """
    if isinstance(move, bool):
        return dict.fromkeys(waiting, move) or move
    if isinstance(move, str):
        return move
    moved_on = {f"{name[:-1]}0" for name in waiting} - set(waiting)
    return {name: each for name, each in move.items() if name not in moved_on} or {"unknown": True}


class Failures:
    """Fails each point of a node once for each message, or stops the worker between writes."""

    def __init__(self, chat, kind, chance):
        self.chat, self.kind, self.chance = chat, kind, chance
        self.writes_left, self.count = 0, 0

    def point(self, *place):
        if self.kind == "nodes":
            self.chat.fail_once(current_turn().message.message_id, *place)

    def begin_attempt(self, turn):
        self.count += turn.message.attempts > 1
        most = 1 if self.kind == "every write" else self.chance.randint(1, 8)
        # An attempt may need a few writes before it gets further than the last.
        self.writes_left = most + turn.message.attempts // 12

    def before_write(self):
        self.writes_left -= 1
        if self.kind != "nodes" and self.writes_left < 0:
            raise Flaky("stopped")


@pytest.mark.parametrize("kind", ["nodes", "every write", "some writes"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_graph_pauses_and_pays_as_in_plain_langgraph(
    store, connect, port_of, monkeypatch, seed, kind
):
    seed = 3 * seed + ["nodes", "every write", "some writes"].index(kind)
    backend = store
    if seed % 5 in (1, 4):
        backend = connect(port_of("gunicorn"))
    chat, chance = Chat(backend, is_async=seed % 2 == 1), random.Random(seed)
    failures, ledger, paid = Failures(chat, kind, random.Random(seed)), Ledger(), []

    def run(self, operation):
        if isinstance(operation, ThreadWrite):
            failures.before_write()
        return real_run(self, operation)

    def pay(line):
        current_turn().step("pay", ledger.pay, line)
        current_turn().send("outside", line.encode())

    def script(turn):
        failures.begin_attempt(turn)
        result = yield ours.input_for(moves[-1])
        chat.fail_once(turn.message.message_id, "after the run")
        outcomes.append((ours.seen(result), late_answers(turn)))

    real_run = type(backend_of(backend)).run
    monkeypatch.setattr(type(backend_of(backend)), "run", run)
    has_tasks = not chat.is_async
    plain = random_graph(seed, InMemorySaver(), has_tasks, lambda *_: None, paid.append)
    graph = random_graph(seed, chat.saver, has_tasks, failures.point, pay)
    chat.handle(graph, script, attempts=1000)
    theirs, ours, moves, outcomes = Side(), Side(), [], []
    for number in range(MESSAGES):
        moves.append(move := next_move(chance, number, theirs, moves))
        if isinstance(move, dict):
            late = {ours.ids[name]: each for name, each in move.items() if name not in ours.waiting}
        else:
            late = {None: move} if isinstance(move, bool) and not ours.waiting else {}
        given = theirs.input_for(for_plain_langgraph(move, theirs.waiting))
        expected = theirs.seen(plain.invoke(given, on()))
        assert chat.finish(str(number)) == ["done"]
        assert outcomes[-1] == (expected, late), moves
        assert ledger.orders == sorted(paid) == sorted(chat.sent()), moves
        assert log_of(graph) == log_of(plain)
    assert ledger.calls == len(paid)
    assert not list(store.list_events(kind="step_abandoned"))
    assert failures.count > MESSAGES
    assert len(ours.ids) > 2
