"""What the saver's prune() and the command continuity_prune remove from a thread, and keep."""

from datetime import UTC, datetime
from typing import Annotated

import pytest
import time_machine
from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.types import Command, Overwrite, interrupt

from continuity.contrib.langgraph.models import Checkpoint, Part, Write
from continuity.contrib.langgraph.tables import documents, lineage, pruning, removal, values
from continuity.contrib.langgraph.tables.rows import CHECKPOINTS, PARTS, WRITES
from continuity.db.transactions import Database
from continuity.errors import InvalidRequest
from continuity.inbox import current_turn
from continuity.store.adapters import IdentityRows
from tests.contrib.graph_turns import in_one_setup, in_two_setups
from tests.contrib.graphs import (
    IDENTITY,
    SAVER,
    DeltaLog,
    Log,
    chain,
    concatenate,
    echo,
    log_of,
    long_chat,
    long_line,
    on,
    put,
    say,
    says,
    stored_rows,
)
from tests.contrib.pages import examples_in
from tests.support.admin import page_url, text_of
from tests.support.ageing import DAY, let_pass
from tests.support.concurrency import in_background
from tests.support.stored import KEY, damage, run

pytestmark = [pytest.mark.usefixtures("transactional_db"), pytest.mark.by_database]

SECRET = "card 4111 1111"


def prune(*arguments):
    """Runs the command and returns its output, which must match the output of its dry run."""
    before = stored_rows()
    rehearsed = run("prune", *arguments, "--dry-run").out
    assert stored_rows() == before
    printed = run("prune", *arguments).out
    assert printed == rehearsed.replace("Would remove", "Removed")
    run("verify")
    return printed


def prune_by_command(saver=SAVER):
    prune("--keep", 0)


def prune_by_saver(saver=SAVER):
    with saver.hold("t"):
        saver.prune(["t"])


either_way = pytest.mark.parametrize("prune_to_latest", [prune_by_command, prune_by_saver])


def is_stored(text):
    """Decodes every value and each of its bases, and checks that no other part is stored."""

    def decode(transaction):
        thread = IdentityRows(transaction, IDENTITY)
        rows = [row for table in (CHECKPOINTS, WRITES) for row in thread.all_of(table)]
        found = [value for row in rows for value in documents.values_in(row)]
        assert {row.key for row in thread.all_of(PARTS)} <= values.parts_needed_by(found)
        bases = [
            {**each, "chain": each["chain"][:length]}
            for each in found
            for length in range(1, len(each.get("chain", ())))
        ]
        return [values.load(thread, each)[1] for each in (*found, *bases)]

    return any(text.encode() in each for each in Database("default").read(decode))


def history(graph):
    return [each.values for each in graph.get_state_history(on())]


def namespaces():
    return {each.config["configurable"]["checkpoint_ns"] for each in SAVER.list(on())}


def asks(state):
    return {"log": [interrupt("first?"), interrupt("second?")]}


class TestLimits:
    def test_keep_leaves_the_newest_and_that_many_earlier_checkpoints(self):
        for turn in range(40):
            say(graph := echo(), long_line(turn)[:300])
        say(graph, "a", on("other"))
        before = history(graph)
        printed = prune("--keep", 5, "--identity", IDENTITY)
        assert printed == "Removed 0 earlier versions, 114 checkpoints.\n"
        assert (history(graph), Checkpoint.objects.count()) == (before[:6], 6 + 3)
        assert prune("--keep", 5) == "Removed 0 earlier versions.\n"
        for turn in range(4):
            log = say(graph, long_line(turn))
            prune("--keep", 4)
        assert log_of(graph) == log
        assert log[:80] == before[0]["log"]

    @pytest.mark.parametrize(
        ("arguments", "left"), [(["30d"], 3), (["30d", "--keep", 4], 5), (["50d"], 9), (["0s"], 1)]
    )
    def test_older_than_uses_the_time_in_the_checkpoint_id(self, monkeypatch, arguments, left):
        monkeypatch.setattr("langgraph.checkpoint.base.id._last_v6_timestamp", None)
        for days in (40, 40, 1):
            with time_machine.travel(datetime.now(UTC) - days * DAY):
                say(echo(), "a")
        before = history(echo())
        prune("--older-than", *arguments)
        assert history(echo()) == before[:left]

    def test_a_checkpoint_whose_id_has_no_time_is_pruned_only_by_count(self):
        put(put(checkpoint_id="0 first"), checkpoint_id="0 second")
        assert "checkpoint" not in prune("--older-than", "0s")
        assert "1 checkpoint" in prune("--keep", 0)

    def test_pruning_is_not_activity_and_an_erased_threads_checkpoints_are_not_counted(self):
        long_chat(1)
        let_pass(DAY)
        assert "2 checkpoints" in prune("--keep", 0)
        assert "Would remove 1 idle" in run("prune", "--idle", "1h", "--dry-run").out
        long_chat(1, "other")
        assert prune("--idle", "0s", "--keep", 0) == (
            "Removed 2 idle identities, 0 earlier versions.\n"
        )

    @pytest.mark.parametrize("flags", [[], ["--dry-run"]])
    def test_a_thread_whose_state_is_damaged_keeps_its_history(self, flags):
        long_chat(2)
        # Not the newest part, which may be a node's write that arrived after its checkpoint.
        stored = Database("default").read(lambda txn: lineage.outlines(IdentityRows(txn, IDENTITY)))
        damage(Part, blob=stored[-1].blobs["log"][-1], number=0)
        before = stored_rows()
        assert "checksum" in run("prune", "--keep", 0, *flags, fails=True).err
        assert stored_rows() == before


@pytest.mark.parametrize("durability", ["async", "exit"])
class TestSubgraphs:
    @pytest.mark.parametrize("state", [Log, DeltaLog])
    def test_a_paused_run_resumes_and_earlier_subgraph_calls_are_pruned(self, durability, state):
        def converse(saver, between):
            inner = chain(None, state, before=says("before"), ask=asks)
            graph = chain(saver, state, outer=chain(None, state, inner=inner))
            for given in [{"log": ["a"]}, Command(resume="1"), Command(resume="2")] * 2:
                result = graph.invoke(given, on(), durability=durability)
                between()
            return result

        expected = converse(InMemorySaver(), lambda: None)
        assert converse(SAVER, prune_by_command) == expected
        assert namespaces() == {""}

    def test_a_subgraph_with_its_own_memory_keeps_it(self, durability):
        def call(state):
            return {"log": [len(inner.invoke({"log": ["inner"]})["log"])]}

        inner = chain(True, reply=says("re"))
        graph = chain(SAVER, call=call)
        for _ in range(3):
            log = say(graph, "a", durability=durability)
            prune_by_command()
        assert (log, Checkpoint.objects.count()) == (["a", 2, "a", 4, "a", 6], 2)


def test_a_subgraph_that_is_stored_ahead_of_its_callers_checkpoint_stays():
    first = put(checkpoint_id="1")
    put(on(checkpoint_ns="node:task"), "4", {"parents": {"": "3"}})
    SAVER.put_writes(on(checkpoint_id="3"), [("x", 1)], "task")
    SAVER.put_writes(put(first, "2"), [("x", 1)], "task")
    assert "1 checkpoint" in prune("--keep", 0)
    assert (namespaces(), Write.objects.count()) == ({"", "node:task"}, 2)


def test_a_second_copy_does_not_bring_pruned_subgraphs_back():
    say(chain(theirs := InMemorySaver(), inner=chain(None, reply=says("re"))), "a")
    SAVER.copy_from(theirs, progress=False)
    prune_by_command()
    assert (SAVER.copy_from(theirs, progress=False), namespaces()) == ({"t": "unchanged"}, {""})


class TestDeltaChannels:
    @pytest.mark.parametrize("durability", ["sync", "exit"])
    def test_pruning_loses_no_update_of_a_delta_channel(self, durability):
        graph, expected = echo(state=DeltaLog), []
        for line in "abcdefg":
            say(graph, line, durability=durability)
            graph.update_state(on(), {"log": ["edit"]})
            expected += [line, f"re {line}", "edit"]
            before = history(graph)
            prune("--keep", 1)
            assert (history(graph), log_of(graph)) == (before[:2], expected)
        assert Checkpoint.objects.count() < 10

    def test_a_copied_checkpoint_keeps_delta_channels_that_its_metadata_does_not_name(self):
        say(echo(theirs := InMemorySaver(), DeltaLog), "a")
        newest = theirs.get_tuple(on())
        theirs.put(newest.parent_config, newest.checkpoint, {"step": 1}, {})
        SAVER.copy_from(theirs, progress=False)
        prune_by_command()
        assert log_of(echo(state=DeltaLog)) == ["a", "re a"]

    @pytest.mark.slow
    def test_a_fork_from_a_pruned_checkpoint_is_refused(self):
        say(graph := echo(state=DeltaLog), "a")
        _, old, _ = SAVER.list(on())
        prune_by_command()
        assert SAVER.get_tuple(old.config) is None
        fork = {**old.checkpoint, "id": "f" * 8}
        with pytest.raises(InvalidRequest, match="has been removed"):
            SAVER.put(old.config, fork, old.metadata, {})
        assert log_of(graph) == ["a", "re a"]

    def test_deleting_the_last_run_exposes_no_pruned_checkpoint(self):
        graph = echo(state=DeltaLog)
        for run_id in "ab":
            say(graph, run_id, {**on(), "metadata": {"run_id": run_id}})
        prune_by_command()
        SAVER.delete_for_runs(["b"])
        assert say(graph, "c") == ["c", "re c"]


class TestBesideRuns:
    @pytest.mark.parametrize(
        ("durability", "state"), [("sync", Log), ("async", DeltaLog), ("exit", DeltaLog)]
    )
    def test_pruning_does_not_disturb_a_run_in_progress(self, durability, state):
        def converse(saver, meanwhile):
            def node(state):
                with in_background(meanwhile) as done:
                    done.result()
                return {"log": [long_line(len(state["log"]))]}

            graph = chain(saver, state, one=node, inner=chain(None, state, a=node, b=node))
            for line in "ab":
                say(graph, line, durability=durability)
            return log_of(graph)

        expected = converse(InMemorySaver(), lambda: None)
        assert converse(SAVER, lambda: run("prune", "--keep", 0)) == expected

    @in_two_setups
    @pytest.mark.parametrize(("again", "attempts"), [("a", 1), ("b", 2)], ids=["failed", "waiting"])
    def test_a_retry_resumes_or_undoes_its_runs_as_if_nothing_was_pruned(
        self, chat, again, attempts
    ):
        def script(turn):
            if (line := turn.message.message_id) == "a" and chat.failed:
                line = again
            yield {"log": [line]}
            results.append((yield {"log": ["more"]})["log"])
            if turn.message.message_id == "a":
                chat.fail_once()

        def reply(state):
            current_turn().send("outside", state["log"][-1].encode())
            return {"log": [len(inner.invoke({"log": ["inner"]})["log"])]}

        results, inner = [], chain(True, reply=lambda state: {})
        chat.handle(graph := chain(chat.saver, reply=reply), script, attempts)
        chat.attempt("0", "a")
        assert "checkpoints" in prune("--keep", 0)
        if attempts == 1:
            chat.inbox.retry(IDENTITY, "a")
        chat.finish()
        assert results[-1] == log_of(graph) == ["0", 1, "more", 2, again, 3, "more", 4]
        assert chat.sent() == ["0", "more", again, "more"]
        prune_by_command()
        assert Checkpoint.objects.count() == 2


class Mixed(MessagesState):
    log: Annotated[list, DeltaChannel(concatenate)]


class TestRemovedText:
    def converse(self, graph):
        for turn, text in enumerate([SECRET, long_line(0), long_line(1)]):
            graph.invoke({"messages": [HumanMessage(text, id=str(turn))], "log": [turn]}, on())
        graph.update_state(on(), {"messages": [RemoveMessage(id="0")]})
        return graph.get_state(on()).values

    @either_way
    @pytest.mark.parametrize("state", [MessagesState, Mixed])
    @pytest.mark.parametrize("in_subgraph", [False, True])
    def test_removed_text_is_in_no_row_after_pruning(
        self, configure, prune_to_latest, state, in_subgraph
    ):
        def reply(state):
            return {"messages": [("ai", "noted")]}

        configure(ENCRYPTION_KEYS=[KEY])
        node = chain(None, MessagesState, reply=reply) if in_subgraph else reply
        kept = self.converse(graph := chain(SAVER, state, reply=node))
        assert is_stored(SECRET)
        prune_to_latest()
        assert (is_stored(SECRET), history(graph)) == (False, [kept])
        with SAVER.hold("t"):
            assert graph.invoke({"messages": ["more"]}, on())["messages"][:-2] == kept["messages"]

    def test_each_transaction_of_a_long_prune_leaves_a_consistent_thread(self, monkeypatch):
        def checked(*arguments):
            run("verify")
            states.append(graph.get_state(on()).values)
            return write(*arguments)

        graph = chain(SAVER, Mixed, reply=lambda state: {"messages": ["noted"]})
        kept, states, write = self.converse(graph), [], Database.write
        monkeypatch.setattr(pruning, "MAX_REWRITES", 3)
        monkeypatch.setattr(Database, "write", checked)
        assert "9 checkpoints" in prune("--keep", 0)
        assert (is_stored(SECRET), states) == (False, [kept] * 4)

    def test_the_manuals_example_erases_a_removed_message(self):
        graph = chain(SAVER, MessagesState, reply=lambda state: {"messages": ["noted"]})
        graph.invoke({"messages": [HumanMessage(SECRET + long_line(0), id="0")]}, on())
        example = next(each for each in examples_in("langgraph.md") if "def forget" in each)
        exec(example, page := {"saver": SAVER, "graph": graph})
        page["forget"]("t", "0")
        assert (is_stored(SECRET), len(graph.get_state(on()).values["messages"])) == (False, 1)

    def test_the_command_removes_the_bases_that_an_earlier_release_left(self):
        def prune_as_0_2_0(transaction):
            names = Checkpoint.objects.order_by("-pk").values_list("checkpoint_id", "namespace")
            removal.remove(IdentityRows(transaction, IDENTITY), set(names[1:]))

        self.converse(chain(SAVER, MessagesState, reply=lambda state: {"messages": ["noted"]}))
        Database("default").write(prune_as_0_2_0)
        assert is_stored(SECRET)
        prune_by_command()
        assert not is_stored(SECRET)

    def test_a_deleted_run_leaves_no_text_in_the_base_of_a_delta(self):
        say(graph := echo(), SECRET + long_line(0), {**on(), "metadata": {"run_id": "a"}})
        graph.update_state(on(), {"log": Overwrite([long_line(1)])})
        SAVER.delete_for_runs(["a"])
        assert (is_stored(SECRET), log_of(graph)) == (False, [long_line(1)])

    @either_way
    def test_a_delta_channel_forgets_what_was_overwritten(self, prune_to_latest):
        say(graph := echo(state=DeltaLog), SECRET)
        graph.update_state(on(), {"log": Overwrite(["clean"])})
        prune_to_latest()
        assert (is_stored(SECRET), log_of(graph)) == (False, ["clean"])

    @either_way
    def test_writes_whose_checkpoint_never_arrived_are_pruned(self, prune_to_latest):
        SAVER.put_writes(on(checkpoint_id="0 lost in a crash"), [("log", [SECRET])], "task")
        say(echo(), "a")
        prune_to_latest()
        assert not is_stored(SECRET)

    @in_one_setup
    @either_way
    def test_the_notes_of_a_turn_are_pruned_once_it_is_done(self, chat, prune_to_latest):
        def remove(state):
            interrupt(f"Remove {SECRET}?")
            current_turn().send("outside", b"removed")
            return {"log": Overwrite(["clean"])}

        def script(turn):
            yield Command(resume=True) if turn.message.message_id == "yes" else {"log": [SECRET]}

        chat.handle(graph := chain(chat.saver, remove=remove), script)
        assert chat.finish("a", "yes") == ["done", "done"]
        prune_to_latest(chat.saver)
        assert (is_stored(SECRET), log_of(graph)) == (False, ["clean"])


def test_the_admin_says_that_a_checkpoint_is_only_an_ancestor(admin_client):
    say(echo(state=DeltaLog), "a")
    prune_by_command()
    assert text_of(admin_client.get(page_url("checkpoints", IDENTITY))).count("Pruned.") == 2
