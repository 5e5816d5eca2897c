"""A retry emits the chunks of the tasks that LangGraph skips, once and at their place."""

from contextlib import suppress
from itertools import count

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from continuity.contrib.langgraph import run_turn
from continuity.contrib.langgraph.runs.journals import JOURNAL
from continuity.contrib.langgraph.runs.log import RunLog
from continuity.errors import InvalidRequest
from continuity.inbox import current_turn
from tests.contrib.graph_turns import Flaky, in_one_setup
from tests.contrib.graphs import IDENTITY, Log, chain
from tests.contrib.streaming.talker import streamed
from tests.support.concurrency import eventually

pytestmark = pytest.mark.on_lowest

both_modes = pytest.mark.parametrize("chat", ["store-sync", "store-async"], indirect=True)
INPUT = {"log": []}


class Speaker:
    """Emits each name with a number that no other attempt has. It fails once after each name."""

    def __init__(self, chat, failing=None):
        self._chat, self._failing, self._numbers = chat, failing, count()
        self.last = {}

    def __call__(self, name):
        self.last[name] = said = f"{name}:{next(self._numbers)} "
        current_turn().emit(said)
        if self._failing is None or name in self._failing:
            self._chat.fail_once(name)
        return said

    def node(self, name):
        return lambda state: {"log": [self(name)]}

    def around(self, name, work):
        def node(state):
            self(f"{name}(")
            work()
            return {"log": [self(f"){name}")]}

        return node

    def check(self, names):
        """The stream has what each name's last run said, in this order."""
        stream = streamed(self._chat.inbox, self._chat.inbox.get(IDENTITY, "m"))
        assert stream.split() == [self.last[name].strip() for name in names.split()]


def finish(chat, graph, *inputs, **options):
    """One attempt more fails after the runs, so that the last attempt skips all of them."""

    def script(turn):
        for given in inputs or [INPUT]:
            _ = yield given
        chat.fail_once("handler")

    chat.handle(graph, script, attempts=30, **options)
    assert chat.finish("m") == ["done"]


def nested(say, saver):
    deepest = chain(None, c=say.node("c"), d=say.node("d"))
    inner = chain(None, b=say.node("b"), deepest=deepest, e=say.node("e"))
    outer = say.around("o", lambda: inner.invoke(INPUT))
    return chain(saver, a=say.node("a"), outer=outer, f=say.node("f")), "a o( b c d e )o f"


def two_subgraphs(say, saver):
    first, second = chain(None, a=say.node("a")), chain(None, c=say.node("c"), d=say.node("d"))
    outer = say.around("o", lambda: (first.invoke(INPUT), say("b"), second.invoke(INPUT)))
    return chain(saver, outer=outer), "o( a b c d )o"


def with_memory(say, saver):
    inner = chain(True, a=say.node("a"), b=say.node("b"))
    return chain(saver, outer=say.around("o", lambda: inner.invoke(INPUT))), "o( a b )o"


def stored_at_exit(say, saver):
    inner = chain(None, a=say.node("a"), b=say.node("b"), c=say.node("c"))
    outer = say.around("o", lambda: inner.invoke(INPUT, durability="exit"))
    return chain(saver, outer=outer), "o( a b c )o"


def never_stored(say, saver):
    inner = chain(False, a=say.node("a"), b=say.node("b"))
    outer = say.around("o", lambda: inner.invoke(INPUT, durability="exit"))
    return chain(saver, outer=outer), "o( a b )o"


def in_a_step(say, saver):
    inner = chain(None, a=say.node("a"), b=say.node("b"))
    outer = say.around("o", lambda: current_turn().step("s", lambda key: inner.invoke(INPUT)))
    return chain(saver, outer=outer), "o( a b )o"


def functional(say, saver):
    @task
    def speak(name):
        return say(name)

    @task
    def group():
        return [speak("c").result(), say("d"), speak("e").result()]

    def main(given):
        return [say("a"), speak("b").result(), group().result(), say("f"), speak("g").result()]

    return entrypoint(saver)(main), "a b c d e f g"


def calls_in_a_node(say, saver):
    speak, inner = task(name="speak")(lambda name: say(name)), chain(None, b=say.node("b"))

    def node(state):
        speak("a").result(), inner.invoke(INPUT), speak("c").result()

    return chain(saver, first=node, d=say.node("d")), "a b c d"


SHAPES = [nested, two_subgraphs, with_memory, stored_at_exit, never_stored, in_a_step]


@pytest.mark.filterwarnings("ignore:`durability` has no effect")
@pytest.mark.parametrize(
    ("chat", "shape"),
    [
        *(("store-sync", each) for each in (*SHAPES, functional, calls_in_a_node)),
        ("store-async", nested),
        ("client-async", two_subgraphs),
    ],
    indirect=["chat"],
)
def test_the_stream_reads_like_one_run_after_an_error_behind_each_chunk(chat, shape):
    graph, names = shape(say := Speaker(chat), chat.saver)
    finish(chat, graph)
    say.check(names)


@pytest.mark.slow
def test_the_manuals_stream_agrees_with_the_thread_after_a_kill_at_each_point(kills_survived):
    assert kills_survived("streams", "store", "Streaming", "LangGraph") >= 12


def parallel(saver, **nodes):
    builder = StateGraph(Log)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile(saver)


def has_written(chat, name):
    state = chat.graph.get_state({"configurable": {"thread_id": "t"}})
    return any(each.name == name and (each.result or each.interrupts) for each in state.tasks)


@both_modes
def test_a_parallel_task_that_had_finished_is_replayed_and_the_failed_one_is_not(chat):
    def slow(state):
        eventually(lambda: has_written(chat, "quick"))
        return {"log": [say("slow")]}

    say = Speaker(chat, ["slow"])
    chat.graph = parallel(chat.saver, quick=say.node("quick"), slow=slow)
    finish(chat, chat.graph)
    say.check("quick slow")


@in_one_setup
def test_a_paused_task_that_runs_again_in_a_retry_is_in_the_stream_once(chat):
    def failing(state):
        eventually(lambda: has_written(chat, "asking"))
        return {"log": [say("failing")]}

    say = Speaker(chat, ["failing"])
    chat.graph = parallel(chat.saver, asking=lambda state: interrupt(say("ask")), failing=failing)
    finish(chat, chat.graph)
    stream = streamed(chat.inbox, chat.inbox.get(IDENTITY, "m"))
    assert sorted(stream.split()) == sorted(each.strip() for each in say.last.values())


@in_one_setup
def test_a_pause_and_its_answer_in_one_turn_stream_as_they_do_without_a_retry(chat):
    def asking(state):
        current_turn().emit("ask ")
        return {"log": [say(interrupt("?"))]}

    inner = chain(None, a=(say := Speaker(chat)).node("a"), asking=asking)
    finish(chat, chain(chat.saver, inner=inner), INPUT, Command(resume="yes"))
    stream = streamed(chat.inbox, chat.inbox.get(IDENTITY, "m"))
    assert stream == f"{say.last['a']}ask ask {say.last['yes']}"


@in_one_setup
def test_a_run_that_the_handler_repeats_is_whole_in_the_next_attempt(chat):
    def script(turn):
        with suppress(Flaky):
            yield INPUT
        if turn.message.attempts == 1:
            yield INPUT
        chat.fail_once("handler")

    say = Speaker(chat, ["b"])
    chat.handle(chain(chat.saver, inner=chain(None, a=say.node("a"), b=say.node("b"))), script)
    assert chat.finish("m") == ["done"]
    # The first attempt's stream had the failed try's chunk too.
    assert streamed(chat.inbox, chat.inbox.get(IDENTITY, "m")) == "a:0 b:1 b:2 "


@in_one_setup
def test_a_subgraph_that_is_stored_at_its_exit_keeps_the_sends_of_all_its_steps(chat):
    def sending(state):
        current_turn().send("outside", "hello")

    inner = chain(None, a=sending, b=(say := Speaker(chat, ["c"])).node("b"), c=say.node("c"))
    finish(chat, chain(chat.saver, outer=lambda state: inner.invoke(INPUT, durability="exit")))
    assert chat.sent() == ["hello"]


@in_one_setup
def test_an_undone_runs_chunks_are_not_replayed(chat):
    def script(turn):
        yield {"log": [str(turn.message.attempts)]}
        chat.fail_once("handler")

    chat.handle(chain(chat.saver, a=(say := Speaker(chat, [])).node("a")), script)
    assert chat.finish("m") == ["done"]
    say.check("a")


@in_one_setup
def test_a_task_stores_its_chunks_once_and_in_one_piece(chat):
    def node(state):
        for _ in range(1000):
            current_turn().emit("token ")

    finish(chat, chain(chat.saver, node=node))
    (log := RunLog(chat.saver._calls_for(IDENTITY), IDENTITY, 0)).load()
    (note,) = log.notes_of(*log.runs, JOURNAL)
    assert 6000 < len(note["output"]) < 15_000


@both_modes
def test_on_stream_gets_each_reply_once_unless_its_model_is_tagged_nostream(chat):
    def model(text, **options):
        return GenericFakeChatModel(messages=iter([text]), **options)

    def ask(state):
        model("in tokens").invoke("")
        model("kept secret", tags=["nostream"]).invoke("")
        model("as a whole", disable_streaming=True).invoke("")

    def forward(token, metadata):
        current_turn().emit(f"{metadata['langgraph_node']}={token.text}|")

    finish(chat, chain(chat.saver, inner=chain(None, ask=ask)), on_stream=forward)
    stream = streamed(chat.inbox, chat.inbox.get(IDENTITY, "m"))
    assert stream == "ask=in|ask= |ask=tokens|ask=as a whole|"


def test_an_async_on_stream_is_refused():
    async def forward(token, metadata):
        pass

    with pytest.raises(InvalidRequest, match=r"on_stream.*sync function"):
        run_turn(None, None, INPUT, on_stream=forward)
