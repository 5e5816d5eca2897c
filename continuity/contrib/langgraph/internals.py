"""All that the adapter needs from LangGraph and finds under no public name."""

import re
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.types import Interrupt

from continuity.versions import warn_if_untested

warn_if_untested("langgraph")
warn_if_untested("langgraph-checkpoint")

# Settings in a run's config.
RUNTIME, TASK_ID, RESUMING = "__pregel_runtime", "__pregel_task_id", "__pregel_resuming"
# The channel that a failed task writes if it has an error handler. That task does not run again.
HANDLED_ERROR = "__error_source_node__"
# A write to this prefix plus a node's name triggers the node.
TRIGGER_PREFIX = "branch:to:"
INTERRUPT_ID = re.compile("[0-9a-f]{32}")


def is_in_a_run(config: RunnableConfig) -> bool:
    return RUNTIME in config.get("configurable", {})


def begins_a_run(config: RunnableConfig) -> bool:
    """Whether a read with this config is invoke()'s or stream()'s first, and not get_state()'s."""
    return is_in_a_run(config) and TASK_ID not in config["configurable"]


def is_inside_a_task() -> bool:
    try:
        return TASK_ID in get_config().get("configurable", {})
    except RuntimeError:
        return False


def stop_resuming(config: RunnableConfig) -> None:
    """Makes the subgraph that is loading with this config apply its input."""
    config["configurable"][RESUMING] = False


def task_call_number(metadata: dict[str, Any]) -> int | None:
    """For a call of a function with @task, its number within its caller. None for a node."""
    path = metadata["langgraph_path"]
    return path[2] if path[-1] is True else None


def task_call_counter(config: RunnableConfig) -> Callable[[], int]:
    """Gives the number of @task calls, skipped ones too, that this config's task has made."""

    def read() -> int:
        # An itertools.count, which only repr() reads without advancing it.
        advance = counter._counter
        return int(repr(advance.__self__).removeprefix("count(")[:-1]) if advance else 0

    counter = config["configurable"]["__pregel_scratchpad"].call_counter
    return read


def interrupt_id(namespace: str, answers_before: int) -> str:
    """The id of the interrupt that the task in this namespace raises after that many answers."""
    return Interrupt.from_ns(None, namespace + (f"|{answers_before}" if answers_before else "")).id


def query_postgres_saver(saver: Any, sql: str, *params: str) -> list[Any]:
    with saver._cursor() as cursor:
        return [tuple(row.values()) for row in cursor.execute(sql, params)]
