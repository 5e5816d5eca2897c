import pytest

from tests.faults.judging.rules import violations
from tests.faults.judging.states import Binding
from tests.faults.recording import Log, Reader
from tests.faults.traffic.caller import Caller
from tests.support.proxy import drop_request, forward

AT = Binding("runtime", "session", 0, 1)


@pytest.fixture
def caller(connect, proxy, tmp_path):
    return Caller(connect(proxy.port, retries=2), Log(tmp_path, "worker"))


@pytest.mark.parametrize("dropped", [0, 1, 2])
def test_every_request_of_a_save_is_counted(caller, proxy, dropped):
    token = caller.acquire("a").result
    proxy.on("^PUT", [drop_request] * dropped)
    save = caller.save("a", token, AT, b"data")
    assert (save.done, save.attempts) == (True, dropped + 1)


@pytest.mark.parametrize("acquires_again", [False, True])
def test_a_copy_that_arrives_after_a_delete_leaves_a_sound_record(
    caller, proxy, tmp_path, acquires_again
):
    token = caller.acquire("a").result
    proxy.on("^PUT", [drop_request])
    caller.save("a", token, AT, b"data")
    copy = proxy.requests[-1]
    if acquires_again:
        token = caller.acquire("a").result
    assert caller.delete_record("a", token).done

    forward(proxy, copy)
    assert caller.load("a", AT.session).result is None
    assert violations(Reader(tmp_path).catch_up()) == []
