import re
from datetime import timedelta

import pytest
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections

from continuity.store import ContinuityStore
from tests.support.servers import ROOT
from tests.support.stored import KEY

pytestmark = [pytest.mark.by_database, pytest.mark.by_version]


def reported():
    messages = run_checks(tags=["continuity"])
    assert all(message.hint for message in messages)
    return [message.id.removeprefix("continuity.") for message in messages]


def test_valid_settings_pass_the_checks(settings, db):
    assert reported() == []
    settings.CONTINUITY = {
        "DATABASE": "default",
        "LEASE_TTL": timedelta(minutes=1),
        "LOCK_TIMEOUT": 0.5,
        "STALL_TIMEOUT": 10,
        "MAX_SNAPSHOT_BYTES": 1,
        "MAX_BATCH": 1,
        "HISTORY_KEEP": None,
        "ENCRYPTION_KEYS": [KEY, KEY.encode(), KEY.rstrip("=") + "\r\n"],
        "ENCRYPTION_REQUIRED": True,
    }
    assert reported() == []


def test_the_setting_must_be_a_dict(settings):
    settings.CONTINUITY = ["LEASE_TTL"]
    assert reported() == ["E001"]


def test_every_problem_is_reported_at_once(settings):
    settings.CONTINUITY = {"LEASE_TLL": 30, "MAX_BATCH": 0}
    assert reported() == ["E002", "E003"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE", "missing"),
        ("DATABASE", ["default"]),
        ("LEASE_TTL", 0.01),
        ("LEASE_TTL", "30"),
        ("LOCK_TIMEOUT", 0),
        ("STALL_TIMEOUT", None),
        ("MAX_SNAPSHOT_BYTES", 1.5),
        ("MAX_BATCH", True),
        ("HISTORY_KEEP", -1),
        ("HISTORY_KEEP", "20"),
        ("ENCRYPTION_KEYS", KEY),
        ("ENCRYPTION_KEYS", [KEY, KEY[:-4]]),
        ("ENCRYPTION_KEYS", [None]),
        ("ENCRYPTION_KEYS", [bytes(32)]),
        ("ENCRYPTION_REQUIRED", "false"),
    ],
)
def test_a_bad_value_is_named_by_the_check_and_by_a_server_that_runs_none(settings, name, value):
    settings.CONTINUITY = {name: value}
    assert reported() == ["E003"]
    with pytest.raises(ImproperlyConfigured, match=name):
        ContinuityStore().max_fencing_token()


@pytest.mark.parametrize("keys", [{}, {"ENCRYPTION_KEYS": []}, {"ENCRYPTION_KEYS": None}])
def test_encryption_cannot_be_required_without_a_key(settings, keys):
    settings.CONTINUITY = {"ENCRYPTION_REQUIRED": True, **keys}
    assert reported() == ["E006"]
    with pytest.raises(ImproperlyConfigured, match="has no key"):
        ContinuityStore().max_fencing_token()


def test_an_unsupported_database_is_an_error(monkeypatch):
    monkeypatch.setattr(type(connections["default"]), "vendor", "oracle")
    monkeypatch.setitem(vars(connections["default"]), "display_name", "Oracle")
    assert reported() == ["E004"]


def test_autocommit_off_is_an_error(monkeypatch):
    monkeypatch.setitem(connections["default"].settings_dict, "AUTOCOMMIT", False)
    assert reported() == ["E005"]


def test_every_check_is_documented():
    def ids_in(path):
        return set(re.findall(r"continuity\.[EW]\d{3}", (ROOT / path).read_text()))

    assert ids_in("continuity/checks/settings.py") == ids_in("docs/settings.md") != set()
