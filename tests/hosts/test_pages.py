"""Examples of the manual, run as they are printed, with no name that the page does not give."""

import base64
import sys
from types import ModuleType

import pytest

from continuity.errors import EncryptionKeyMissing
from continuity.inbox import Inbox
from continuity.store import ContinuityStore
from tests.contrib.pages import examples_in

pytestmark = [pytest.mark.django_db, pytest.mark.by_version]


def test_the_handler_on_the_workers_page_passes_the_test_on_that_page(monkeypatch):
    handler, test, *_ = examples_in("workers.md")
    agents = ModuleType("myapp.agents")
    exec(handler, vars(agents))
    monkeypatch.setitem(sys.modules, "myapp.agents", agents)
    exec(test, page := {})
    page["test_the_agent_follows_up"]()
    assert ContinuityStore().load_current("support:guest").data == b"refund\nfollow up\n"


def test_the_setting_on_the_encryption_page_encrypts(monkeypatch, settings):
    monkeypatch.setenv("CONTINUITY_KEY", base64.urlsafe_b64encode(bytes(range(32))).decode())
    exec(examples_in("encryption.md")[0], page := {})
    settings.CONTINUITY = page["CONTINUITY"]
    with ContinuityStore().hold("a") as agent:
        agent.save(b"secret")
    settings.CONTINUITY = {}
    with pytest.raises(EncryptionKeyMissing):
        ContinuityStore().load_current("a")


def test_the_handler_on_the_streams_page_passes_the_test_on_that_page(monkeypatch):
    handler, test = examples_in("streams.md")
    myapp, agents = ModuleType("myapp"), ModuleType("myapp.agents")
    vars(myapp).update(agents=agents)
    vars(agents).update(inbox=Inbox(ContinuityStore()), model=None)
    exec(handler, vars(agents))
    monkeypatch.setitem(sys.modules, "myapp", myapp)
    monkeypatch.setitem(sys.modules, "myapp.agents", agents)
    exec(test, page := {})
    page["test_stop_keeps_the_reply_so_far"](monkeypatch)
