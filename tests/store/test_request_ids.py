"""What the store remembers of requests' ids, and for how long. tests/client has the late copies."""

import time
import uuid
from unittest import mock

import pytest
from django.db import transaction

from continuity.db.transactions import Database
from continuity.inbox import Inbox
from continuity.models import Fence, Mailbox, RemovedSend
from continuity.protocol import request_ids
from continuity.store.messages import late_sends, removal
from tests.factories import AccessGrantFactory
from tests.support.ageing import DAY, let_pass
from tests.support.api import Caller, error_of
from tests.support.calls import bind
from tests.support.concurrency import in_background
from tests.support.databases import queries_of
from tests.support.inbox import states

pytestmark = pytest.mark.by_database

STALE = 409, "stale_request"


@pytest.fixture
def api(store):
    return Caller(AccessGrantFactory(level="operate").user)


def from_hours_ago(hours=0):
    return request_ids.new(int((time.time() - hours * 3600) * 1000))


def header(request_id):
    return {"HTTP_CONTINUITY_REQUEST_ID": request_id} if request_id else {}


def send(api, request_id, message_id="m", identity="a"):
    return api.send("PUT", f"inbox/{identity}/{message_id}/", b"secret", **header(request_id))


def test_a_request_id_is_a_uuid_of_version_7_with_or_without_its_dashes(api, store):
    given = uuid.UUID(request_ids.new())
    assert given.version == 7
    assert api.save(meta=header(str(given).upper())).status_code == 200
    store.delete_continuity_record("a", fencing_token=1)
    refusal = api.save(meta=header(given.hex))
    assert (error_of(refusal), refusal.json()["last_stale"]) == (STALE, given.hex)
    bad = api.save(meta=header(str(uuid.uuid4())))
    assert error_of(bad) == (400, "invalid_request", request_ids.HEADER)
    assert api.save().status_code == 200


def test_a_request_id_from_the_far_future_does_not_block_other_senders(api, store):
    assert send(api, "f" * 12 + "7" + "f" * 19).status_code == 200
    store.erase("a")
    assert send(api, from_hours_ago()).status_code == 200


def test_a_request_id_adds_no_query_even_after_a_delete(api, store):
    def counts(version, new_id):
        return [
            len(queries_of(lambda: api.save(checkpoint_version=version, meta=header(new_id())))),
            len(queries_of(lambda: send(api, new_id(), f"m{version}", "b"))),
        ]

    counts(1, request_ids.new)
    store.delete_continuity_record("a", fencing_token=1)
    store.erase("b")
    bind(store)
    counts(1, request_ids.new)
    counts(2, request_ids.new)
    assert counts(3, request_ids.new) == counts(4, str)


def test_an_erase_remembers_one_id_for_all_that_was_saved_and_one_for_all_sent(api, store):
    for number in range(1, 4):
        last = from_hours_ago(0.5 / number)
        send(api, last, f"m{number}")
        api.save(session=f"s{number}", meta=header(last))
    store.erase("a")
    assert list(RemovedSend.objects.values_list("identity", "request_id")) == [("a", last)]
    assert Fence.objects.get().deleted_request == Mailbox.objects.get().last_request == last


@pytest.mark.parametrize("by", ["erase", "sweep"])
def test_an_old_request_id_is_forgotten_and_its_late_copy_is_still_refused(api, store, by):
    send(api, old := from_hours_ago(2))
    with mock.patch.object(late_sends, "forget_old"):
        store.erase("a")
    send(api, from_hours_ago(), identity="b")
    if by == "erase":
        store.erase("b")
    else:
        Inbox(store).cancel("b", "m")
        let_pass(365 * DAY)
        with mock.patch.object(removal, "_sweep_at", {}):
            removal.sweep_now_and_then(Database("default"))
    # The request id of a message that ended long ago is not kept either.
    kept = list(RemovedSend.objects.values_list("identity", flat=True))
    assert kept == (["b"] if by == "erase" else [])
    assert error_of(send(api, old)) == STALE
    assert states(Inbox(store)) == {}


@pytest.mark.only_on("postgresql", "mysql")
def test_an_erase_does_not_wait_for_an_open_send(api, store):
    send(api, first := from_hours_ago())
    with transaction.atomic():
        Inbox(store).send("a", b"not committed yet")
        with in_background(lambda: store.erase("a")) as erasing:
            assert erasing.result()
    assert error_of(send(api, first)) == STALE
