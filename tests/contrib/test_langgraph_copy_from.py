"""Threads that come from LangGraph's own savers: by copy_from(), or by hand with put()."""

import random
from uuid import uuid4

import pytest
from django.db import connection
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from continuity.contrib.langgraph import ContinuitySaver, copy_from
from continuity.errors import InvalidRequest
from tests.contrib.graphs import (
    SAVER,
    DeltaLog,
    Log,
    chain,
    echo,
    log_of,
    long_line,
    on,
    put,
    say,
    says,
    stored_rows,
)
from tests.support.databases import database_url
from tests.support.stored import run

pytestmark = [pytest.mark.usefixtures("transactional_db"), pytest.mark.by_database]


@pytest.fixture(
    params=["memory", pytest.param("postgres", marks=pytest.mark.only_on("postgresql"))]
)
def theirs(request):
    if request.param == "memory":
        yield InMemorySaver()
        return
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(database_url()) as saver:
        saver.conn.execute(f"CREATE SCHEMA {(schema := f's{uuid4().hex}')}")
        try:
            saver.conn.execute(f"SET search_path = {schema}")
            connection.close()
            saver.setup()
            yield saver
        finally:
            saver.conn.execute(f"DROP SCHEMA {schema} CASCADE")


def asking(saver, state=Log, ran=None):
    """A graph that pauses twice in a subgraph, beside a branch that has finished."""

    def beside(state):
        (ran if ran is not None else []).append("beside")
        return {"log": [long_line(1)]}

    inner = chain(None, state, ask=lambda state: {"log": [interrupt("1?"), interrupt("2?")]})
    builder = StateGraph(state).add_node(beside).add_node("inner", inner)
    return builder.add_edge(START, "beside").add_edge(START, "inner").compile(saver)


def everything_in(saver):
    return sorted(saver.list(None), key=lambda each: each.checkpoint["id"])


@pytest.mark.parametrize("state", [Log, DeltaLog])
def test_an_interrupted_run_resumes_after_a_copy_as_on_the_source_saver(
    theirs, backend, state, capsys
):
    def resume(saver):
        return [asking(saver, state, ran).invoke(Command(resume=each), on()) for each in "xy"]

    ours, ran = ContinuitySaver(backend=backend), []
    for line in "ab":
        say(echo(theirs, state), line)
        say(echo(theirs, state), line, on("o" * 320))
    say(asking(theirs, state, ran), "c")
    assert ours.copy_from(theirs) == {"t": "copied", "o" * 320: "copied"}
    assert everything_in(ours) == everything_in(theirs)
    assert "2/2 " in capsys.readouterr().err
    assert resume(ours) == resume(theirs)
    assert ran == ["beside"]
    assert "nothing wrong" in run("verify").out


def test_a_second_copy_brings_only_what_is_new(theirs):
    say(asking(theirs), "a")
    assert SAVER.copy_from(theirs, ["t", "never"]) == {"t": "copied", "never": "missing"}
    before = stored_rows()
    assert (SAVER.copy_from(theirs), stored_rows()) == ({"t": "unchanged"}, before)
    for answer in "xy":
        asking(theirs).invoke(Command(resume=answer), on())
    with SAVER.hold("t"):
        SAVER.prune(["t"])
    assert SAVER.copy_from(theirs) == {"t": "copied"}
    assert SAVER.get_tuple(on()) == theirs.get_tuple(on())


@pytest.mark.parametrize("answers", ["x", "xy"], ids=["only writes", "checkpoints"])
def test_a_thread_with_newer_writes_in_the_target_is_not_copied_again(theirs, answers):
    say(asking(theirs), "a")
    SAVER.copy_from(theirs)
    for saver, given in ((SAVER, answers), (theirs, "pq")):
        for answer in given:
            asking(saver).invoke(Command(resume=answer), on())
    before = stored_rows()
    assert (SAVER.copy_from(theirs), stored_rows()) == ({"t": "moved_on"}, before)


def test_a_deleted_thread_is_copied_again_only_with_even_if_deleted(backend):
    ours, theirs = ContinuitySaver(backend=backend), InMemorySaver()
    say(echo(theirs), "a")
    with ours.hold("t"):
        pass
    assert ours.copy_from(theirs) == {"t": "copied"}
    with ours.hold("t"):
        ours.delete_thread("t")
    assert ours.copy_from(theirs, ["t"]) == {"t": "deleted"}
    with ours.hold("t"):
        assert (ours.copy_from(theirs), log_of(echo())) == ({"t": "deleted"}, None)
    assert ours.copy_from(theirs, even_if_deleted=True) == {"t": "copied"}
    assert (ours.copy_from(theirs), log_of(echo())) == ({"t": "unchanged"}, ["a", "re a"])


def test_a_thread_that_a_worker_holds_is_left_for_later(store, monkeypatch):
    monkeypatch.setattr(copy_from, "WAIT_FOR_HOLD", 0)
    say(echo(theirs := InMemorySaver()), "a")
    told = []
    with store.hold(SAVER.identity("t")):
        SAVER.copy_from(theirs, progress=lambda *each: told.append(each))
    assert (told, log_of(echo())) == ([(1, 1, "t", "held")], None)


def test_an_interrupted_copy_blocks_runs_until_a_second_copy_finishes_it():
    class Failing(InMemorySaver):
        loads_left = 1000

        def get_tuple(self, config):
            self.loads_left -= 1
            if self.loads_left < 0:
                raise KeyboardInterrupt
            return super().get_tuple(config)

    say(echo(theirs := Failing()), "a")
    say(asking(theirs), "b")
    expected = everything_in(theirs)
    for copied in range(1, len(expected)):
        theirs.loads_left = copied
        with pytest.raises(KeyboardInterrupt):
            SAVER.copy_from(theirs, even_if_deleted=True)
        for call in (lambda: say(echo(), "too soon"), put):
            with pytest.raises(InvalidRequest, match="partly copied"):
                call()
        theirs.loads_left = 1000
        assert (SAVER.copy_from(theirs), everything_in(SAVER)) == ({"t": "copied"}, expected)
        SAVER.delete_thread("t")


def test_a_write_to_the_target_during_a_copy_stops_the_copy():
    class Overtaken(InMemorySaver):
        def get_tuple(self, config):
            if is_copying:
                put(x="from here")
            return super().get_tuple(config)

    is_copying = False
    say(echo(theirs := Overtaken()), "a")
    is_copying = True
    assert SAVER.copy_from(theirs) == {"t": "moved_on"}
    assert [each.checkpoint["channel_values"] for each in SAVER.list(on())] == [{"x": "from here"}]


def put_all(found):
    for each in found:
        parent = each.parent_config or on()
        SAVER.put(parent, each.checkpoint, each.metadata, each.checkpoint["channel_versions"])


@pytest.mark.parametrize("direction", [-1, 1], ids=["oldest first", "newest first"])
def test_a_forked_thread_put_by_hand_resumes_from_its_newest_checkpoint(direction):
    graph = echo(theirs := InMemorySaver())
    for line in "ab":
        say(graph, line)
    say(graph, "fork", list(graph.get_state_history(on()))[3].config)
    put_all(list(theirs.list(on()))[::direction])
    assert [each.config for each in SAVER.list(on())] == [each.config for each in theirs.list(on())]
    assert say(chain(SAVER, reply=says("re")), "c") == ["a", "re a", "fork", "re fork", "c", "re"]


def test_the_newest_checkpoint_has_no_child_whatever_the_order_of_puts():
    graph = echo(theirs := InMemorySaver())
    for line in "ab":
        say(graph, line)
    found = list(theirs.list(on()))
    for seed in range(15):
        put_all(random.Random(seed).sample(found, len(found)))
        assert SAVER.get_tuple(on()).config == found[0].config
        SAVER.delete_thread("t")


def test_a_thread_with_a_wrong_clock_keeps_its_order_when_it_is_put_newest_first():
    for parent, checkpoint_id in (("1", "2"), ("9", "1"), (None, "9")):
        put(on(checkpoint_id=parent), checkpoint_id)
    assert [each.checkpoint["id"] for each in SAVER.list(on())] == ["2", "1", "9"]
