"""The JSON of named messages, due times, replies and schedules, and their text in URLs."""

import json
import subprocess
from base64 import urlsafe_b64encode
from datetime import UTC, datetime
from unittest.mock import ANY
from zoneinfo import ZoneInfo

import pytest

from continuity import testing
from continuity.inbox import Fail, Inbox
from tests.support.api import error_of
from tests.support.calls import AWKWARD_KEYS
from tests.support.concurrency import LONGEST_WAIT
from tests.support.inbox import append, claim, send, states
from tests.support.servers import api_url

pytestmark = [pytest.mark.by_version, pytest.mark.on_lowest]


@pytest.fixture
def local(store):
    return Inbox(store)


def ask(inbox, **options):
    """The identity "a" sends "b" the message "q", and awaits its reply."""
    inbox.handler("a")(lambda turn: turn.send("b", b"", message_id="q", reply=True, **options))
    send(inbox, "m")
    inbox.drain("a")


def test_the_json_of_a_named_message_and_of_its_cancel(api):
    query = {"name": "idle", "at": "2100-01-31T09:00:00.0001-03:30"}
    sent = api.send("PUT", "inbox/a/m/", b"hi", query=query).json()
    assert sent == {
        "identity": "a",
        "message_id": "m",
        "data": "aGk=",
        "state": "waiting",
        "sent_at": ANY,
        "due_at": "2100-01-31T12:30:00.001Z",
        "attempts": 0,
        "result": None,
        "error": None,
        "name": "idle",
        "in_reply_to": None,
    }
    assert api.get("inbox/").json()["results"] == [sent | {"data": None}]
    assert api.delete("named/a/idle/").json() == {"cancelled": True}
    assert api.delete("named/a/idle/").json() == {"cancelled": False}


def test_a_time_in_the_past_is_due_now(api):
    sent = api.send("PUT", "inbox/a/m/", query={"at": "0001-01-01T00:00:00+23:59"}).json()
    assert sent["due_at"] == sent["sent_at"]


def test_the_json_of_a_reply(api, local):
    @local.handler("b")
    def refuse(turn):
        raise Fail("no")

    ask(local)
    local.drain("b")
    [listed] = api.get("inbox/", identity="a", state="waiting").json()["results"]
    reply = api.get(f"inbox/a/{listed['message_id']}/").json()
    error = local.get("b", "q").error
    about = {"identity": "b", "message_id": "q", "state": "failed", "error": error}
    assert (reply["data"], reply["in_reply_to"], listed["in_reply_to"]) == ("", about, about)


def test_a_send_from_outside_a_turn_cannot_ask_for_a_reply(api, local):
    api.send("PUT", "inbox/a/m/", b"hi", query={"reply": "true"})
    local.handler("a")(append)
    local.drain()
    assert [each.state for each in local.list_messages()] == ["done"]


def test_the_json_of_the_schedule_routes(api, local):
    query = {"cron": " 0  9 * * MON", "tz": "Asia/Tokyo"}
    stored = api.send("PUT", "schedules/a/digest/", bytes(range(256)), query=query).json()
    names = {"identity": "a", "name": "digest"}
    assert stored == {**names, "cron": "0 9 * * MON", "tz": "Asia/Tokyo", "next_at": ANY}
    assert stored["next_at"].endswith("T00:00:00.000Z")
    assert api.get("schedules/").json() == {"results": [stored], "next": None}

    testing.advance(7 * 86_400)
    local.handler("a")(lambda turn: turn.message.data)
    local.drain()
    [tick] = local.list_messages()
    assert local.get("a", tick.message_id).result == bytes(range(256))

    assert api.delete("schedules/a/digest/").json() == {"unscheduled": True}
    assert api.delete("schedules/a/digest/").json() == {"unscheduled": False}


ENDINGS = {
    "cancel": lambda api: api.delete("inbox/b/q/"),
    "cancel by name": lambda api: api.delete("named/b/n/"),
    "interrupt": lambda api: api.post("inbox/b/q/interrupt/", grace_ms=0),
    "interrupt without an id": lambda api: api.post("interrupts/b/", grace_ms=0),
    "erase": lambda api: api.post("erase/", identity="b"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_ending_an_awaited_message_without_the_key_is_an_error_in_the_schema(
    api, store, local, configure, ending
):
    configure(ENCRYPTION_KEYS=[urlsafe_b64encode(bytes(32)).decode()])
    ask(local, name="n")
    if ending.startswith("interrupt"):
        claim(store)
    configure(ENCRYPTION_KEYS=[])
    assert error_of(ENDINGS[ending](api)) == (500, "encryption_key_missing")


@pytest.mark.parametrize("server", ["gunicorn", "uvicorn"])
def test_awkward_names_expressions_and_zones_reach_the_store_unchanged(client_of, local, server):
    remote, cron, zone = Inbox(client_of(server)), "*/5 1,2 * * 5#3", "Etc/GMT+5"
    for key in [*AWKWARD_KEYS, "%", "%25", "+", "é" * 127]:
        assert remote.send(key, b"", name=key, message_id="m").name == key
        assert (remote.cancel(key, name=key), states(local, key)) == (True, {"m": "cancelled"})
        stored = remote.schedule(key, key, b"", cron=cron, tz=ZoneInfo(zone))
        assert (stored.identity, stored.name, stored.cron, stored.tz) == (key, key, cron, zone)
        assert [stored] == list(remote.list_schedules(identity=key)) == list(local.list_schedules())
        assert remote.unschedule(key, key)


@pytest.mark.parametrize("offset", ["+02:00", "+0200", "%2B02:00"])
def test_curl_may_send_a_times_offset_with_or_without_encoding(port_of, api_token, offset):
    url = f"{api_url(port_of('gunicorn'))}v1/inbox/a/m/?at=2100-01-31T09:00:00{offset}"
    options = ["-X", "PUT", "-H", f"Authorization: Token {api_token}", "--data-binary", "hi"]
    command = ["curl", "-q", "--silent", "--noproxy", "*", *options, url]
    sent = json.loads(subprocess.check_output(command, timeout=LONGEST_WAIT))
    assert datetime.fromisoformat(sent["due_at"]) == datetime(2100, 1, 31, 7, tzinfo=UTC)
