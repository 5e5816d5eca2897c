"""Every operation has a handler, and passes the access check on its way."""

import inspect

import pytest

from continuity.contrib.langgraph import operations as langgraph
from continuity.errors import Forbidden
from continuity.protocol import (
    attempts,
    messages,
    operations,
    pauses,
    schedules,
    stops,
    streams,
    waiting,
)
from continuity.protocol.access import Access
from continuity.store.backend import StoreBackend
from continuity.store.dispatch import perform
from tests.support.calls import nothing_changes

pytestmark = pytest.mark.by_database

MODULES = operations, messages, attempts, pauses, schedules, stops, streams, waiting, langgraph
DECLARED = {
    kind
    for module in MODULES
    for _, kind in inspect.getmembers(module, inspect.isclass)
    if issubclass(kind, operations.Operation)
}
KINDS = {kind for kind in DECLARED if DECLARED.isdisjoint(kind.__subclasses__())}


def test_the_store_handles_every_operation():
    assert {operations.Save, schedules.SetSchedule} <= KINDS
    unhandled = [kind for kind in KINDS if perform.dispatch(kind) is perform.dispatch(object)]
    # An Append is only an item of AppendToStreams.
    assert unhandled == [streams.Append]


@pytest.mark.parametrize(
    "operation",
    [
        langgraph.FindHeads("a"),
        langgraph.FindRuns("a", []),
        langgraph.Prune("a", None, "delete"),
    ],
    ids=["read", "search", "write"],
)
def test_an_adapters_calls_pass_the_access_check_too(transactional_db, operation):
    with nothing_changes(), pytest.raises(Forbidden):
        StoreBackend(access=Access(())).run(operation)
