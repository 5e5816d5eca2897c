"""Schedules and named messages go on after an export and an import."""

import pytest

from continuity import testing
from continuity.inbox import Inbox
from continuity.models import CronSchedule, Fence, Mailbox, MessagePart
from continuity.models.messages import digest
from continuity.store.maintenance import importing
from continuity.store.maintenance.transfer.margin import MARGIN
from tests.support.databases import delete_all_rows
from tests.support.inbox import claim, fail, send, states
from tests.support.stored import KEY, OTHER_KEY, damage, edit_file, run

YEAR = 366 * 24 * 3600


@pytest.fixture
def path(tmp_path):
    return tmp_path / "export"


@pytest.fixture
def ticks():
    return []


@pytest.fixture
def inbox(store, ticks):
    """Its identity "a" has nothing but a schedule."""
    inbox = Inbox(store)
    inbox.handler("a")(lambda turn: ticks.append((turn.message.name, turn.message.data)))
    inbox.schedule("a", "digest", b"secret", cron="0 9 1 7 *", tz="Europe/Berlin")
    return inbox


@pytest.mark.by_database
def test_a_schedule_goes_on_under_a_new_key(inbox, ticks, configure, path):
    configure(ENCRYPTION_KEYS=[KEY])
    inbox.schedule("a", "Empty-é", b"", cron="@yearly")
    before = list(inbox.list_schedules())
    run("export", path)
    assert b"secret" not in path.read_bytes()
    delete_all_rows()
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    assert "Imported 1 identity" in run("import", path).out
    assert "Imported 0 identities" in run("import", path).out
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    assert (list(inbox.list_schedules()), inbox.drain()) == (before, 0)
    for _ in range(2):
        testing.advance(YEAR)
        inbox.drain()
    assert sorted(ticks) == 2 * [("Empty-é", b"")] + 2 * [("digest", b"secret")]
    run("verify")


def test_a_schedule_gets_its_identity_the_margin(inbox, path):
    run("export", path, "--prefix", "a")
    delete_all_rows()
    run("import", path)
    assert Fence.objects.get().fence >= MARGIN


@pytest.mark.by_database
def test_a_due_tick_waits_for_the_end_of_the_import(inbox, ticks, path, monkeypatch):
    def stop(transaction, identities):
        raise importing.Conflict("Stopped.")

    testing.advance(YEAR)
    run("export", path)
    delete_all_rows()
    with monkeypatch.context() as patch:
        patch.setattr(importing, "start_messages", stop)
        run("import", path, fails=True)
    assert (inbox.drain(), states(inbox)) == (0, {})
    run("import", path)
    assert (inbox.drain(), ticks) == (1, [("digest", b"secret")])


@pytest.mark.parametrize(
    "other", [{"name": "other"}, {"data": b"other"}, {"cron": "@daily"}, {"tz": "UTC"}], ids=str
)
def test_an_import_overwrites_no_schedule(inbox, path, other):
    run("export", path)
    delete_all_rows()
    same = {"name": "digest", "data": b"secret", "cron": "0 9 1 7 *", "tz": "Europe/Berlin"}
    kept = inbox.schedule("a", **same | other)
    assert "'a': The store has other data" in run("import", path, fails=True).err
    assert list(inbox.list_schedules()) == [kept]


def test_a_message_with_the_id_of_a_stored_schedule_is_a_conflict(inbox, path):
    send(inbox, "m", identity="b")
    run("export", path, "--prefix", "b")
    edit_file(path, f"UPDATE messages SET id = '{digest('a', 'digest')}'")
    edit_file(path, f"UPDATE message_parts SET message = '{digest('a', 'digest')}'")
    delete_all_rows()
    inbox.schedule("a", "digest", b"", cron="@yearly")
    assert "One of its messages is 'a''s" in run("import", path, fails=True).err


@pytest.mark.parametrize(
    "harm",
    [lambda: damage(MessagePart), lambda: CronSchedule.objects.update(tz="Mars/Base")],
    ids=["data", "time zone"],
)
def test_a_damaged_schedule_is_carried_only_with_allow_damage(inbox, path, harm):
    harm()
    problem = run("verify", fails=True).err.splitlines()[0]
    assert problem in run("export", path, fails=True).err
    run("export", path, "--allow-damage")
    delete_all_rows()
    assert problem in run("import", path).err
    assert problem in run("verify", fails=True).err


def test_an_encrypted_schedule_cannot_be_changed_in_the_file(inbox, configure, path):
    configure(ENCRYPTION_KEYS=[KEY])
    run("export", path)
    delete_all_rows()
    edit_file(path, "UPDATE schedules SET cron = '* * * * *'")
    assert "The data of schedule 'digest'" in run("import", path, fails=True).err


def test_a_file_with_bad_schedules_or_names_is_refused_whole(inbox, path):
    send(inbox, "m", identity="b", name="idle")
    run("export", path)
    good = path.read_bytes()
    delete_all_rows()
    update = "UPDATE schedules SET"
    for change, cause in {
        "DROP TABLE schedules": "has no table schedules",
        "ALTER TABLE schedules DROP COLUMN tz": "no such column: tz",
        "ALTER TABLE schedules RENAME TO s; "
        "CREATE TABLE schedules AS SELECT * FROM s UNION ALL SELECT * FROM s": "more than once",
        f"{update} identity = 'nobody'": "'nobody' is in schedules, but has no fence",
        f"{update} name = 'a/b'": "name must",
        f"{update} name = NULL": "name must",
        f"{update} cron = x'00'": "cron must be text",
        f"{update} cron = '61 * * * *'": "Schedule 'digest' is invalid: cron must be an expression",
        f"{update} cron = '0 0 30 2 *'": "Schedule 'digest' is invalid",
        f"{update} cron = '0  9 * * *'": "must have single spaces",
        f"{update} tz = '../../etc/passwd'": "tz must name a time zone",
        f"{update} next_at = 'soon'": "next_at must be an integer",
        f"{update} payload = 7": "The data of schedule 'digest' is missing",
        f"{update} payload = x'0400000000ff'": "does not match its checksum",
        f"{update} payload = zeroblob(1048582)": "may have 1048576 bytes",
        f"UPDATE messages SET id = '{digest('a', 'digest')}'": "is the id of more than one",
        "UPDATE messages SET name = 'a/b'": "name must",
        "UPDATE messages SET name = NULL": "name must",
    }.items():
        path.write_bytes(good)
        edit_file(path, change)
        assert cause in run("import", path, fails=True).err, change
        assert not Mailbox.objects.exists(), change


def test_after_an_import_a_name_replaces_only_messages_that_have_not_begun(store, path):
    inbox = Inbox(store)
    inbox.handler("retried", attempts=1)(fail)
    identities = "retried", "running", "timer"
    for identity in identities:
        send(inbox, "old", identity=identity, name="idle", delay=600 * (identity == "timer"))
    inbox.drain()
    inbox.retry("retried", "old")
    claim(store, prefix="running")
    run("export", path)
    delete_all_rows()
    run("import", path)
    for identity in identities:
        send(inbox, "new", identity=identity, name="idle")
    old = [inbox.get(identity, "old") for identity in identities]
    assert [each.state for each in old] == ["waiting", "waiting", "cancelled"]
    assert {each.name for each in old} == {"idle"}
    run("verify")
