import pytest
from django.core.checks import run_checks
from django.db.models import F

from continuity.conf import config
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import SessionSnapshot, SnapshotPart
from continuity.store.storage.codec import PART_SIZE
from tests.support.calls import refused, save
from tests.support.servers import run_python
from tests.support.stored import (
    KEY,
    OTHER_KEY,
    all_payloads,
    converse,
    loadable,
    noise,
    payload_of,
    turns,
)

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]


@pytest.fixture(autouse=True)
def encrypting(configure):
    configure(ENCRYPTION_KEYS=[KEY])


def test_no_payload_shows_the_bytes_and_no_two_are_alike(store):
    secret = noise(PART_SIZE + 100)
    for session in ("s", "t"):
        for version in (1, 2):
            save(store, version, session=session, data=secret)
    stored = all_payloads()
    assert len({payload[-16:] for payload in stored}) == len(stored) == 10
    assert not any(piece in each for each in stored for piece in (secret[:16], secret[-16:]))
    assert loadable(store) == {1: secret, 2: secret}


def test_plain_rows_and_those_of_each_key_coexist_whatever_the_keys_order(store, configure):
    for keys, first in ((None, 1), ([KEY], 4), ([OTHER_KEY, KEY], 7)):
        configure(ENCRYPTION_KEYS=keys)
        converse(store, first + 2, first)
    configure(ENCRYPTION_KEYS=[KEY, OTHER_KEY])
    assert len({payload[5:13] for payload in all_payloads() if payload[0] == 0x10}) == 2
    assert loadable(store) == turns(range(1, 10))


def test_another_sessions_ciphertext_is_corruption_even_with_the_same_bytes(store):
    save(store, session="s")
    save(store, session="t")
    rows = SessionSnapshot.objects
    rows.filter(pk="t").update(payload=payload_of(rows.filter(pk="s")))
    with refused(Corruption):
        store.load_session_snapshot("t")


@pytest.mark.parametrize(
    "change", [{"identity": "b"}, {"generation": 1}, {"checkpoint_version": 2}]
)
def test_a_payload_is_bound_to_its_place(store, change):
    save(store)
    SessionSnapshot.objects.update(**change)
    with refused(Corruption):
        store.load_session_snapshot("s")


def test_parts_cannot_change_places_even_with_the_same_bytes(store):
    save(store, data=bytes(3 * PART_SIZE))
    SnapshotPart.objects.filter(number=1).update(number=F("number") + 3)
    SnapshotPart.objects.filter(number=2).update(number=1)
    SnapshotPart.objects.filter(number=4).update(number=2)
    with refused(Corruption):
        store.load_session_snapshot("s")


@pytest.mark.parametrize("keep", [20, 0])
def test_a_server_with_the_wrong_key_cannot_save_over_a_snapshot(store, configure, keep):
    save(store)
    configure(ENCRYPTION_KEYS=[OTHER_KEY], HISTORY_KEEP=keep)
    with refused(EncryptionKeyMissing):
        save(store, 2, token=2)


def test_keys_stay_out_of_messages(configure):
    assert repr(config().encryption_keys[0]) not in repr(config())
    configure(ENCRYPTION_KEYS=[KEY + "x"])
    (problem,) = run_checks(tags=["continuity"])
    assert "['ENCRYPTION_KEYS'][0]" in problem.msg
    assert KEY[:8] not in str(problem)


@pytest.mark.slow
def test_without_the_extra_only_keys_are_refused():
    code = (
        "import sys; sys.modules['cryptography'] = None\n"
        "from django.core.management import execute_from_command_line as manage\n"
        "manage(['', 'check'])"
    )
    host = {"DJANGO_SETTINGS_MODULE": "tests.settings", "DATABASE_URL": ""}
    run_python("-c", code, **host)
    done = run_python(
        "-c", code, check=False, **host, TEST_CONTINUITY=f'{{"ENCRYPTION_KEYS": ["{KEY}"]}}'
    )
    assert "django-continuity[encryption]" in done.stderr
