import pytest
from django.core.cache import cache
from rest_framework.throttling import UserRateThrottle

from continuity.api.base import StoreView
from continuity.inbox import Inbox
from tests.factories import AccessGrantFactory
from tests.support.api import Caller, end_of_turn, error_of, result_of
from tests.support.inbox import send, states

THROTTLED = (429, "throttled")


class OneADay(UserRateThrottle):
    rate = "1/day"


@pytest.fixture(autouse=True)
def throttle(store, monkeypatch):
    monkeypatch.setattr(StoreView, "throttle_classes", [OneADay])
    cache.clear()
    yield
    cache.clear()


def work(api, message_id):
    """All that a worker asks for in a hold's wait and in a turn. Returns the statuses."""
    handlers, waiter = [{"prefix": "a", "attempts": 1}], {"identity": "b", "holder": "me"}
    claim = api.private("turns/claim/", holder=message_id, limit=1, handlers=handlers)
    token = {"fencing_token": result_of(claim)["turns"][0]["grant"]["fencing_token"]}
    turn, grants = f"turns/a/{message_id}", [{"identity": "a", **token}]
    ending = end_of_turn(**token)
    replies = [
        api.post("leases/renew/", grants=grants),
        api.private(f"{turn}/begin-step/", step="pay", **token),
        api.private(f"{turn}/more/", call=1, limit=1, **token),
        api.private(f"{turn}/end/", **ending),
        api.private("turns/end/", turns=[ending | {"identity": "a", "message_id": message_id}]),
        api.private("turns/promote/"),
        api.private("turns/sweep/"),
        api.post("leases/release/", grants=grants),
        api.poll(work=["a"]),
        api.private("waiting/join/", **waiter),
        api.private("waiting/stalled/", identity="a"),
        api.private("waiting/leave/", **waiter),
    ]
    return {reply.status_code for reply in replies}


def test_a_throttle_neither_counts_nor_refuses_what_keeps_a_workers_leases(store):
    api, inbox = Caller(AccessGrantFactory(level="write").user), Inbox(store)
    send(inbox, "before")
    assert work(api, "before") == {200, 204}
    assert api.send("PUT", "inbox/a/after/", b"hi").status_code == 200
    assert error_of(api.post("leases/acquire/", identities=["c"], holder="me")) == THROTTLED
    assert work(api, "after") == {200, 204}
    assert states(inbox) == {"before": "done", "after": "done"}


def test_a_caller_who_can_hold_no_lease_is_throttled_on_every_route():
    api = Caller(AccessGrantFactory(level="read").user)
    assert api.poll(version=["a"]).status_code == 200
    assert error_of(api.poll(version=["a"])) == THROTTLED
    assert error_of(api.post("leases/renew/", grants=[])) == THROTTLED


def test_a_throttle_counts_a_writers_schedules_and_cancels_by_name():
    api = Caller(AccessGrantFactory(level="write").user)
    assert api.send("PUT", "schedules/a/n/", query={"cron": "@daily"}).status_code == 200
    assert error_of(api.delete("schedules/a/n/")) == THROTTLED
    assert error_of(api.delete("named/a/n/")) == THROTTLED
