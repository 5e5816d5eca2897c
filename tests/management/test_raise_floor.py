import io

import pytest

from tests.support.calls import acquire, nothing_changes, renew
from tests.support.stored import run

pytestmark = pytest.mark.by_database


@pytest.mark.parametrize("answer", ["no\n", "\n", ""])
def test_without_a_yes_nothing_changes(store, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    with nothing_changes():
        assert "Not confirmed" in run("raise_floor", 1000, fails=True).err


@pytest.mark.parametrize(("arguments", "answer"), [([], "yes\n"), (["--no-input"], "")])
def test_raise_floor_announces_its_effect_and_raises_the_floor(
    store, monkeypatch, arguments, answer
):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    grant = acquire(store)
    with nothing_changes():
        assert "raises 1 fence and ends 1 lease" in run("raise_floor", 1000, "--dry-run").out
    run("raise_floor", 1000, *arguments)
    assert renew(store, grant) is None
    assert acquire(store, "unseen").fencing_token == 1002


@pytest.mark.parametrize("n", [7 * 2**50 + 1, "1e6", "1,000", "9" * 19])
def test_a_bad_number_is_refused_before_the_confirmation(store, n):
    with nothing_changes():
        assert "must be" in run("raise_floor", n, fails=True).err
