"""A private route's msgpack is refused quickly and in bounded memory if it is past a limit."""

import enum
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from continuity.api.endpoints import all_endpoints
from continuity.errors import InvalidRequest
from continuity.protocol.codec import MSGPACK, pack
from continuity.protocol.messages import Cancel, CancelNamed, Send
from continuity.protocol.outbox import dump
from continuity.protocol.routes import PrivateRoute
from continuity.protocol.schedules import SetSchedule, Unschedule
from continuity.protocol.wire import PRIVATE
from tests.support.api import end_of_turn, error_of
from tests.support.memory import measured

pytestmark = pytest.mark.on_lowest

MB = 10**6
TOO_LARGE = (413, "too_large")
# The 1,000 messages of a turn, with 32 values or 2,048 bytes each, and 65,536 besides.
MAX_VALUES, MAX_SIZE = 97_536, 2_113_536


def commit(api, body):
    return api.send("POST", f"{PRIVATE}turns/a/m/end/", body, MSGPACK)


def array_of(item, length):
    return b"\xdd" + length.to_bytes(4) + item * length


@pytest.mark.parametrize(
    "make_body",
    [
        lambda: array_of(b"\x90", 10 * MB),
        lambda: array_of(array_of(b"\x80", 5000), 2000),
        lambda: array_of(pack([b"abcdefg"] * 15), 70_000),
        lambda: b"\x91" * 10 * MB,
        lambda: b"\xdf" + (5 * MB).to_bytes(4) + b"\x00\x00" * 5 * MB,
    ],
    ids=["long list", "lists of lists", "small bytes", "deep nesting", "large map"],
)
def test_too_many_values_are_refused_unparsed(api, make_body):
    commit(api, pack([]))
    reply, peak = measured(commit, api, body := make_body())
    assert (error_of(reply), reply.json()["limit"]) == (TOO_LARGE, MAX_VALUES)
    assert peak < 3 * len(body)


def test_a_list_that_only_claims_to_be_long_is_refused(api):
    assert error_of(commit(api, b"\xdd\xff\xff\xff\xff")) == TOO_LARGE


def test_text_cannot_use_the_room_that_is_meant_for_bytes(api):
    reply = commit(api, pack(end_of_turn() | {"ignored": "x" * MAX_SIZE}))
    assert (error_of(reply), reply.json()["limit"]) == (TOO_LARGE, MAX_SIZE)


@pytest.mark.parametrize(
    "body",
    [b"", b"\x91" * 50_000 + b"\x00", b"\xd4\x01\x00", b"\xc6\xff\xff\xff\xff", b"\x81\x80\x00"],
    ids=["empty", "nested too deeply", "extension", "cut short", "map as a key"],
)
def test_a_malformed_body_is_an_invalid_request(api, body):
    assert error_of(commit(api, body)) == (400, "invalid_request", "body")


def test_a_commit_may_name_more_steps_than_a_body_may_have_values(api):
    reply = commit(api, pack(end_of_turn(reached=b"0" * 32 * 2 * MAX_VALUES)))
    assert error_of(reply) == (409, "stale_fencing_token")


def test_an_outbox_of_more_than_1000_messages_is_too_large(api):
    outbox = [{"kind": "cancel", "identity": "b", "message_id": "m"}] * 1001
    assert error_of(commit(api, pack(end_of_turn(outbox=outbox)))) == TOO_LARGE


KEY = "k" * 255
TRACE = f"00-{1:032x}-{1:016x}-01 a={'b' * 510}"
ZONE = "America/Argentina/ComodRivadavia"
LONGEST = [
    Send(KEY, KEY, b"", 0, True, KEY, datetime(2100, 1, 1, 0, 0, 0, 1000, UTC), True, True, TRACE),
    Cancel(KEY, KEY),
    CancelNamed(KEY, KEY),
    SetSchedule(KEY, KEY, b"", "0," * 123 + "0 * * * *", ZONE),
    Unschedule(KEY, KEY),
]


@pytest.mark.parametrize("operation", LONGEST, ids=lambda each: type(each).__name__)
def test_a_full_outbox_of_the_longest_operations_is_within_the_limits(api, operation):
    """It gets as far as the fence."""
    reply = commit(api, pack(end_of_turn(outbox=[dump(operation)] * 1000)))
    assert error_of(reply) == (409, "stale_fencing_token")


SEND, SCHEDULE = dump(LONGEST[0]), dump(LONGEST[3])
MALFORMED = {
    "no map": 5,
    "no kind": {"identity": "b", "message_id": "m"},
    "unknown kind": SEND | {"kind": "retry"},
    "list as kind": SEND | {"kind": ["send"]},
    "another kind's fields": SCHEDULE | {"kind": "send"},
    "text as data": SEND | {"data": "text"},
    "number as time": SEND | {"at": 5},
    "time without offset": SEND | {"at": "2030-01-31T09:00:00"},
    "time and delay": SEND | {"delay_ms": 1},
    "text as reply": SEND | {"reply": "yes"},
    "empty name": SEND | {"name": ""},
    "null name": {"kind": "cancel_named", "identity": "b", "name": None},
    "no name": {"kind": "unschedule", "identity": "b"},
    "never fires": SCHEDULE | {"cron": "0 0 30 2 *"},
    "bytes as cron": SCHEDULE | {"cron": b"@daily"},
    "list as zone": SCHEDULE | {"tz": ["UTC"]},
}


@pytest.mark.parametrize("operation", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_operation_in_an_outbox_is_an_invalid_request(api, operation):
    reply = commit(api, pack(end_of_turn(outbox=[SEND, operation])))
    assert error_of(reply) == (400, "invalid_request", "outbox")


def test_a_schedules_data_in_an_outbox_has_the_limit_of_a_message(api, configure):
    configure(MAX_MESSAGE_BYTES=1024)
    reply = commit(api, pack(end_of_turn(outbox=[SCHEDULE | {"data": bytes(1025)}])))
    assert (error_of(reply), reply.json()["limit"]) == (TOO_LARGE, 1024)


any_value = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(max_size=40)
    | st.binary(),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=20,
)
IN_A_FEW_EXAMPLES = settings(
    max_examples=200, deadline=None, suppress_health_check=list(HealthCheck)
)


@IN_A_FEW_EXAMPLES
@given(value=any_value)
def test_values_of_every_type_are_counted_exactly(api, value):
    def count(each):
        if isinstance(each, dict):
            return 1 + len(each) + sum(map(count, each.values()))
        return 1 + (sum(map(count, each)) if isinstance(each, list) else 0)

    # Only the announced length is sent, so a count within the limit ends as a short body.
    for room, status in ((0, 400), (1, 413)):
        length = MAX_VALUES - 2 - count(value) + room
        body = b"\x92" + pack(value) + b"\xdd" + length.to_bytes(4)
        assert commit(api, body).status_code == status


@IN_A_FEW_EXAMPLES
@given(data=st.data())
def test_no_value_in_any_private_routes_fields_is_a_server_error(api, data):
    private = [each for each in all_endpoints() if isinstance(each.route, PrivateRoute)]
    endpoint = data.draw(st.sampled_from(private))
    body = data.draw(st.fixed_dictionaries({each.name: any_value for each in endpoint.fields}))
    path = endpoint.route.path.format(identity="a", message_id="m")
    assert api.private(path, **body | {"wait_ms": 0}).status_code < 500


@IN_A_FEW_EXAMPLES
@given(data=st.data())
def test_no_value_in_an_outbox_operations_field_is_a_server_error(api, data):
    operation = dump(data.draw(st.sampled_from(LONGEST)))
    operation[data.draw(st.sampled_from(list(operation)))] = data.draw(any_value)
    assert commit(api, pack(end_of_turn(outbox=[operation]))).status_code in (400, 409)


def test_subclasses_of_text_and_numbers_are_sent_as_their_plain_values():
    class Name(str):
        pass

    class Version(int):
        pass

    sent = {Name("a"): Version(1), enum.StrEnum("Channel", "b").b: 2}
    assert msgspec.msgpack.decode(pack(sent)) == {"a": 1, "b": 2}


@pytest.mark.parametrize("value", ["\ud800", 2**64, object()], ids=["surrogate", "huge", "object"])
def test_a_value_that_msgpack_cannot_carry_is_an_invalid_request(value):
    with pytest.raises(InvalidRequest, match="cannot be encoded"):
        pack({"channel": value})
