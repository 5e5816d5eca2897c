"""PATCH saves the result of a delta, and only if that has the revision that the caller names."""

import pytest

from continuity.protocol.deltas import INSTRUCTION
from continuity.types import revision_of
from tests.factories import AccessGrantFactory
from tests.support.api import SAVE, Caller, error_of
from tests.support.calls import nothing_changes, save

CHANGE, RESULT = INSTRUCTION.pack(4, 3, 6) + b"new ", b"new  state"


@pytest.fixture
def patch(store):
    save(store, data=b"old state")

    def patch(change=CHANGE, level="write", session="s", **query):
        query = SAVE | {"checkpoint_version": 2, "revision": revision_of(RESULT)} | query
        given = {name: value for name, value in query.items() if value is not None}
        api = Caller(AccessGrantFactory(level=level).user)
        return api.send("PATCH", f"snapshots/{session}/", change, "application/octet-stream", given)

    return patch


def test_the_result_of_a_delta_is_saved(store, patch):
    assert patch().json()["size"] == len(RESULT)
    assert store.load_session_snapshot("s").data == RESULT


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        ({"revision": revision_of(b"other")}, (409, "change_mismatch")),
        ({"change": INSTRUCTION.pack(0, 5, 50)}, (409, "change_mismatch")),
        ({"session": "new"}, (409, "change_mismatch")),
        ({"revision": None}, (400, "invalid_request", "revision")),
        ({"change": CHANGE[:-1]}, (400, "invalid_request", "body")),
        ({"change": INSTRUCTION.pack(0, 0, 2**62)}, (413, "too_large")),
        ({"level": "read"}, (403, "forbidden")),
    ],
)
def test_a_refused_delta_changes_nothing(patch, asked, error):
    with nothing_changes():
        assert error_of(patch(**asked)) == error
