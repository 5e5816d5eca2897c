"""The how-to as the docs print it, the comparison and the benchmark."""

import re

import pytest

from tests.contrib.pages import how_to
from tests.support.servers import run_python


def rows_of(printed):
    return {label: row for label, *row in map(re.compile(r"\s{2,}").split, printed.splitlines())}


def test_the_langgraph_how_to_works_on_a_store(store):
    exec(how_to("langgraph.md"), page := {})
    replies = [page["answer"]("user 7/chat", "Hi") for _ in "12"]
    assert replies == ["That is message 1.", "That is message 3."]
    assert [record.identity for record in store.list_records()] == ["langgraph:user%207%2Fchat"]


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_the_comparison_shows_that_only_sqlite_saver_loses_turns():
    rows = rows_of(run_python("-m", "examples.comparison.langgraph").stdout)
    # The harness makes the first two turns overlap, so none of this depends on timing.
    for label in ("Turns in the head, of 200", "Built on the turn before"):
        theirs, ours = map(int, rows[label])
        assert theirs < ours == 200
    assert int(rows["Times that the worker changed"][1]) > 1
    assert rows["The frozen worker changed the head"] == ["yes", "no"]
    assert rows["The frozen worker was told"] == ["nothing", "StaleFencingToken"]


@pytest.mark.slow
@pytest.mark.only_on("postgresql")
def test_the_benchmark_finds_less_disk_used_after_a_few_turns():
    printed = run_python("-m", "benchmarks", "langgraph", "--quick").stdout
    theirs, ours = map(float, re.findall(r"disk, MB *\| (\S+) *\| (\S+)", printed)[0])
    assert 0 < ours < theirs
