"""Graphs and checkpoints for the LangGraph saver's tests."""

import operator
from typing import Annotated, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.checkpoint.conformance.test_utils import generate_checkpoint
from langgraph.graph import START, StateGraph

from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.langgraph.tables.rows import TABLES
from tests.support.stored import noise

SAVER = ContinuitySaver()
IDENTITY = "langgraph:t"


class Log(TypedDict):
    log: Annotated[list, operator.add]


def concatenate(log, updates):
    return [*log, *(line for update in updates for line in update)]


class DeltaLog(TypedDict):
    log: Annotated[list, DeltaChannel(concatenate, snapshot_frequency=5)]


def on(thread_id="t", **more):
    return {"configurable": {"thread_id": thread_id, **more}}


def says(*lines):
    return lambda state: {"log": list(lines)}


def chain(saver, state=Log, **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile(saver)


def echo(saver=SAVER, state=Log):
    return chain(saver, state, reply=lambda state: {"log": [f"re {state['log'][-1]}"]})


def say(graph, line, config=None, **options):
    return graph.invoke({"log": [line]}, config or on(), **options)["log"]


def log_of(graph, config=None):
    return graph.get_state(config or on()).values.get("log")


def long_line(turn):
    return noise(1200, turn).hex()


def long_chat(turns=3, thread_id="t"):
    """A chat whose values are too large to be stored inline in their checkpoints' rows."""
    return [say(echo(), long_line(turn), on(thread_id)) for turn in range(turns)][-1]


def put(config=None, checkpoint_id=None, metadata=None, saver=SAVER, **values):
    versions = dict.fromkeys(values, 1)
    checkpoint = generate_checkpoint(
        checkpoint_id=checkpoint_id, channel_values=values, channel_versions=versions
    )
    return saver.put(config or on(), checkpoint, metadata or {}, versions)


def values_at(config=None):
    return SAVER.get(config or on())["channel_values"]


def stored_rows():
    """The columns of each table's rows, oldest first."""
    return {
        table.label: [
            [*columns, bytes(payload)]
            for *columns, payload in table.model.objects.order_by("pk").values_list(*table.columns)
        ]
        for table in TABLES
    }


def is_empty():
    return not any(stored_rows().values())
