"""Every operation has a handler on both sides, and passes the access check on its way."""

import inspect

import pytest

from continuity.contrib.langgraph import operations as langgraph
from continuity.errors import Forbidden
from continuity.protocol import operations
from continuity.protocol.access import Access
from continuity.store import handlers as store_handlers
from continuity.store.backend import StoreBackend
from tests.support.calls import nothing_changes

pytestmark = pytest.mark.by_database

KINDS = [
    kind
    for _, kind in inspect.getmembers(operations, inspect.isclass)
    if issubclass(kind, operations.Operation) and not kind.__subclasses__()
]


def test_the_store_handles_every_operation():
    assert operations.Save in KINDS
    assert set(KINDS) <= store_handlers.perform.registry.keys()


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
