import pickle
from dataclasses import FrozenInstanceError
from datetime import UTC, datetime

import pytest

from continuity import errors
from continuity.types import Snapshot
from tests.support.servers import run_python


def test_each_errors_name_is_its_code():
    kinds = [kind for kind in vars(errors).values() if hasattr(kind, "code")]
    assert len(kinds) > 10
    for kind in kinds:
        assert issubclass(kind, errors.ContinuityError)
        assert kind.__name__ == kind.code.title().replace("_", "")


def test_errors_survive_pickling_with_their_fields():
    error = errors.StaleFencingToken(
        "late", identity="a", presented=1, current=2, outcome_unknown=True
    )
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), "late", vars(error))


def test_a_snapshot_is_frozen_and_keeps_its_bytes_out_of_logs():
    snapshot = Snapshot("s", "a", 0, 1, 1, "sha256:0", 6, datetime.now(UTC), b"secret")
    assert "secret" not in repr(snapshot)
    with pytest.raises(FrozenInstanceError):
        snapshot.data = b""


@pytest.mark.slow
def test_the_client_loads_without_django():
    code = "import sys, continuity.client; print('django' in sys.modules)"
    assert run_python("-c", code).stdout == "False\n"
