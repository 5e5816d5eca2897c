from contextlib import contextmanager
from unittest.mock import ANY

import pytest
from django.db import connection
from django.test import Client

from continuity.errors import StaleFencingToken
from continuity.inbox import Inbox
from continuity.types import Record
from tests.factories import UserFactory
from tests.support.admin import (
    form_in,
    links_in,
    open_confirmation,
    page_url,
    said,
    staff_with,
    text_of,
)
from tests.support.ageing import HOUR, let_pass
from tests.support.calls import (
    acquire,
    bind,
    delete_snapshot,
    fence,
    nothing_changes,
    refused,
    renew,
    resolve,
    save,
)
from tests.support.concurrency import in_background
from tests.support.databases import fence_locked
from tests.support.inbox import fail, send, states
from tests.support.stored import (
    all_payloads,
    base_parts,
    conversation,
    converse,
    converse_at_length,
    damage,
    loadable,
    long_conversation,
    long_turns,
    run,
)

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]

ADDRESSES = {
    "revoke": lambda: page_url("revoke"),
    "restore": lambda: page_url("restore", session="s", entry=1),
    "reset": lambda: page_url("reset"),
    "delete": lambda: page_url("delete"),
}
PERMISSIONS = {
    "revoke": "revoke_lease",
    "restore": "restore_version",
    "reset": "reset_continuityrecord",
    "delete": "delete_continuityrecord",
}
KINDS = {
    "revoke": "lease_revoked",
    "restore": "snapshot_restored",
    "reset": "record_reset",
    "delete": "record_deleted",
}


@pytest.fixture
def grant(store):
    grant = acquire(store, holder="pod-7", ttl=600)
    bind(store)
    converse(store, 3)
    return grant


@pytest.fixture
def ask(admin, grant):
    return lambda action: open_confirmation(admin, ADDRESSES[action]())


@contextmanager
def no_change_and_no_event(store):
    events = list(store.list_events())
    with nothing_changes():
        yield
    assert list(store.list_events()) == events


@pytest.mark.parametrize("action", ADDRESSES)
def test_each_action_invalidates_the_holders_token_and_is_recorded(store, grant, ask, action):
    with no_change_and_no_event(store):
        question, confirm = ask(action)
    assert "The lease of pod-7 ends" in question
    assert "outside provider" not in question
    assert "Nothing was changed" not in confirm()
    event, previous, *_ = store.list_events()
    assert (event.kind, event.actor, previous.kind) == (KINDS[action], "operator", "record_created")
    assert (fence(), renew(store, grant)) == (2, None)
    with refused(StaleFencingToken):
        save(store, 9)
    let_pass(HOUR)
    with no_change_and_no_event(store):
        assert "Nothing was changed" in confirm()
    run("verify")


def test_restore_saves_the_bytes_as_the_next_version_of_the_session_bound_now(store, ask):
    bind(store, session_id="t", generation=1, checkpoint_version=6)
    question, confirm = ask("restore")
    assert "version 7 of session t" in question
    assert "Entry 1 was restored as version 7" in confirm()
    with store.hold("a") as agent:
        assert (agent.load(), agent.record.checkpoint_version) == (conversation(1), 7)
    assert next(store.list_events(kind="snapshot_restored")).details == {
        "session_id": "t",
        "generation": 1,
        "checkpoint_version": 7,
        "from_session_id": "s",
        "from_entry": 1,
        "confirmation": ANY,
    }


def test_a_snapshot_stored_as_a_delta_is_shown_restored_and_deleted(admin, store):
    bind(store)
    converse_at_length(store, 4)
    assert "turn 4" in text_of(admin.get(page_url("version", session="s", entry=4)))
    open_confirmation(admin, page_url("restore", session="s", entry=3))[1]()
    assert base_parts().exists()
    assert loadable(store) == long_turns([1, 2, 3, 4]) | {5: long_conversation(3)}
    open_confirmation(admin, page_url("delete"))[1]()
    assert all_payloads() == []


def test_restore_repairs_a_damaged_snapshot_but_never_from_a_damaged_version(admin, store, ask):
    damage()
    assert "checksum" in text_of(admin.get(page_url("restore", session="s", entry=2), follow=True))
    ask("restore")[1]()
    assert store.load_session_snapshot("s").data == conversation(1)


def test_reset_binds_an_empty_session_even_if_the_worker_saved_meanwhile(store, ask):
    _, confirm = ask("reset")
    save(store, 4)
    confirm()
    record = resolve(store)
    assert record == Record("a", "runtime", record.session_id, 1, 0)
    assert (store.load_session_snapshot(record.session_id), len(loadable(store))) == (None, 4)


def test_delete_leaves_only_the_fence_and_the_events(store, ask):
    question, confirm = ask("delete")
    assert "1 session , with its history. That is 3 versions." in question
    assert "This identity has no record" in confirm()
    assert (resolve(store), all_payloads()) == (None, [])


def test_snapshots_without_a_record_are_deleted_only_as_they_were_seen(admin, store):
    save(store)
    _, confirm = open_confirmation(admin, page_url("delete"))
    delete_snapshot(store, store.load_session_snapshot("s").revision, token=1)
    save(store, session="t")
    with no_change_and_no_event(store):
        assert "has stored has changed" in confirm()
    open_confirmation(admin, page_url("delete"))[1]()
    assert all_payloads() == []


def save_again_from_scratch(store):
    delete_snapshot(store, store.load_session_snapshot("s").revision, token=1)
    save(store, 4)


MEANWHILE = {
    "from version 3 to 4": (["restore", "delete"], lambda store: save(store, 4)),
    "session t in generation 0": (
        ["restore", "reset", "delete"],
        lambda s: bind(s, session_id="t"),
    ),
    "session s in generation 1": (["restore", "reset", "delete"], lambda s: bind(s, generation=1)),
    "has been deleted": (
        ["reset", "delete"],
        lambda s: s.delete_continuity_record("a", fencing_token=1),
    ),
    "not kept": (["restore"], lambda store: run("prune", "--keep", 1)),
    "has other bytes": (["restore"], save_again_from_scratch),
    "token 1 has ended": (["revoke"], lambda store: acquire(store, holder="pod-7")),
}


@pytest.mark.parametrize(
    ("action", "why"), [(action, why) for why, case in MEANWHILE.items() for action in case[0]]
)
def test_a_stale_page_changes_nothing_and_says_why(store, ask, action, why):
    _, confirm = ask(action)
    MEANWHILE[why][1](store)
    with no_change_and_no_event(store):
        answer = confirm()
    assert "Nothing was changed" in answer
    assert why in answer


@pytest.fixture
def colleague(store):
    """colleague(action) confirms the action in another browser."""
    client = Client()
    client.force_login(UserFactory(superuser=True, username="colleague"))
    return lambda action: open_confirmation(client, ADDRESSES[action]())[1]()


@pytest.mark.parametrize("action", ADDRESSES)
def test_a_stale_page_spares_a_new_workers_lease_and_names_who_acted(store, ask, colleague, action):
    _, confirm = ask(action)
    colleague("revoke")
    acquire(store, holder="pod-8")
    with no_change_and_no_event(store):
        answer = confirm()
    assert "Nothing was changed" in answer
    assert "lease revoked by colleague; lease acquired by pod-8. It is held by pod-8." in answer


@pytest.mark.parametrize("action", ADDRESSES)
def test_a_stale_page_undoes_no_restore_however_many_holds_follow(store, ask, colleague, action):
    _, confirm = ask(action)
    colleague("restore")
    for _ in range(6):
        store.release_leases([acquire(store)])
    with no_change_and_no_event(store):
        answer = confirm()
    assert "Nothing was changed" in answer
    assert "Meanwhile: snapshot restored by colleague; lease acquired" in answer
    assert "and 2 more." in answer


@pytest.mark.parametrize("first_answer", ["arrives", "is lost"])
@pytest.mark.parametrize("action", ADDRESSES)
def test_a_double_click_acts_once_and_says_so_once(admin, store, grant, action, first_answer):
    address = ADDRESSES[action]()
    form = form_in(admin.get(address))
    admin.post(address, form)
    if first_answer == "is lost":
        del admin.cookies["messages"]
    acquire(store, holder="the next waiter")
    with no_change_and_no_event(store):
        (message,) = said(admin.post(address, form, follow=True))
    assert "Nothing was changed" not in message


@pytest.mark.parametrize("action", ADDRESSES)
def test_a_second_tab_is_no_double_click(store, ask, action):
    first, second = ask(action)[1], ask(action)[1]
    first()
    acquire(store, holder="the next worker")
    with no_change_and_no_event(store):
        said = second()
    assert "Nothing was changed" in said
    assert "It is held by the next worker" in said


def test_reset_says_that_messages_stay(store, ask):
    send(Inbox(store), "one", "two")
    assert "stay, and run in the new session. Waiting or running messages: 2." in ask("reset")[0]


def test_the_operators_own_restore_of_another_entry_is_no_double_click(admin, ask):
    _, confirm = ask("restore")
    open_confirmation(admin, page_url("restore", session="s", entry=2))[1]()
    assert "Nothing was changed" in confirm()


@pytest.mark.parametrize(
    ("keep", "saves", "announced", "oldest_left"),
    [
        (20, 41, "Entries 1 to 21 are trimmed", 22),
        (20, 40, None, 1),
        (0, 1, "Entry 1 is trimmed", 2),
        (None, 3, None, 1),
    ],
)
def test_a_restore_names_what_it_trims(
    admin, store, configure, keep, saves, announced, oldest_left
):
    configure(HISTORY_KEEP=keep)
    bind(store)
    converse(store, saves)
    address = page_url("restore", session="s", entry=min(saves, 15))
    question, confirm = open_confirmation(admin, address)
    assert announced in question if announced else "trimmed" not in question
    assert "was restored" in confirm()
    assert list(store.list_history("s"))[-1].entry == oldest_left
    assert "was restored" in confirm()


def test_delete_counts_the_messages_and_removes_none_that_it_did_not_show(admin, store):
    inbox = Inbox(store)
    send(inbox, "first")
    _, confirm = open_confirmation(admin, page_url("delete"))
    send(inbox, "second")
    assert "Nothing was changed. A message has been sent" in confirm()
    question, confirm = open_confirmation(admin, page_url("delete"))
    assert "2 messages (2 waiting or running)" in question
    assert "record" not in question.partition("cannot be undone")[2]
    assert "was deleted" in confirm()
    assert (states(inbox), next(store.list_events()).kind) == ({}, "record_deleted")


@pytest.mark.only_on("postgresql", "mysql")
def test_delete_removes_no_message_that_is_sent_while_it_runs(store, ask):
    def send_before_the_record_goes(execute, sql, *args):
        if sql.startswith("DELETE") and "continuityrecord" in sql:
            with in_background(lambda: send(inbox, "late")):
                pass
        return execute(sql, *args)

    inbox, (_, confirm) = Inbox(store), ask("delete")
    with connection.execute_wrapper(send_before_the_record_goes):
        assert "Nothing was changed. A message has been sent" in confirm()
    assert (states(inbox), len(loadable(store))) == ({"late": "waiting"}, 3)


def test_an_identity_with_only_messages_is_deleted_above_a_floor(admin, store):
    run("raise_floor", 50, "--no-input")
    send(Inbox(store), "only")
    assert "was deleted" in open_confirmation(admin, page_url("delete"))[1]()


@pytest.mark.parametrize("action", ADDRESSES)
def test_the_change_and_its_event_commit_together(store, ask, action):
    def fail_at_the_event(execute, sql, *args):
        if sql.startswith("INSERT") and "auditevent" in sql:
            raise ZeroDivisionError
        return execute(sql, *args)

    _, confirm = ask(action)
    with (
        nothing_changes(),
        connection.execute_wrapper(fail_at_the_event),
        pytest.raises(ZeroDivisionError),
    ):
        confirm()


@pytest.mark.parametrize("action", ADDRESSES)
def test_each_action_has_its_own_permission(client, store, grant, action):
    others = [codename for name, codename in PERMISSIONS.items() if name != action]
    client.force_login(staff_with("view_continuityrecord", PERMISSIONS[action]))
    assert links_in(client.get(page_url()), action.title())
    _, confirm = open_confirmation(client, ADDRESSES[action]())
    allowed = client.cookies
    client.cookies = type(allowed)()
    client.force_login(staff_with("view_continuityrecord", "view_snapshot_content", *others))
    assert not links_in(client.get(page_url()), action.title())
    with nothing_changes():
        assert client.get(ADDRESSES[action]()).status_code == 403
        assert client.post(ADDRESSES[action]()).status_code == 403
    client.cookies = allowed
    confirm()
    assert fence() == 2


def test_a_form_from_elsewhere_or_with_bad_numbers_is_refused(admin, store, ask):
    forger = Client(enforce_csrf_checks=True)
    forger.cookies = admin.cookies
    with nothing_changes():
        assert forger.post(page_url("revoke"), {"fencing_token": 1}).status_code == 403
        assert "generation must be" in ask("delete")[1](generation="1.0")


def test_numbers_survive_a_locale_that_groups_digits(store, ask, settings):
    settings.USE_THOUSAND_SEPARATOR = True
    save(store, 12345)
    assert "version 12346" in ask("restore")[1]()


def test_an_identity_that_stays_locked_is_an_error_message(ask, configure):
    configure(LOCK_TIMEOUT=0.1)
    _, confirm = ask("delete")
    with fence_locked():
        assert "Nothing was changed. A lock could not be taken" in confirm()


@pytest.mark.parametrize("leased_before", [False, True])
def test_the_page_warns_where_outside_tokens_are_in_use(admin, store, leased_before):
    def warns():
        return "higher token is not fenced off" in text_of(admin.get(page_url("reset")))

    if leased_before:
        grant = acquire(store)
        bind(store)
        store.release_leases([grant])
        assert not warns()
    bind(store, token=7)
    assert warns()


def test_pruned_events_and_failed_turns_cause_no_warning_of_outside_tokens(admin, store):
    def warns():
        return "outside provider" in text_of(admin.get(page_url("reset")))

    with store.hold("a") as agent:
        agent.save(b"state")
    inbox = Inbox(store)
    inbox.handler("a")(fail)
    send(inbox, "fails")
    inbox.drain()
    assert not warns()
    let_pass(HOUR)
    run("prune", "--events-older-than", "1s")
    assert (list(store.list_events()), warns()) == ([], False)


@pytest.mark.parametrize("action", ADDRESSES)
def test_an_action_with_nothing_to_act_on_is_not_offered(admin, store, action):
    store.release_leases([acquire(store)])
    assert not links_in(admin.get(page_url()), action.title())
    assert admin.get(ADDRESSES[action]()).url == page_url()
