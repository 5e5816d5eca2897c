import pytest
from rest_framework.authentication import BasicAuthentication, SessionAuthentication
from rest_framework.views import APIView

from continuity.contrib.chat import saved_history
from continuity.inbox import Inbox
from tests.chat.agent import obey
from tests.chat.browser import Browser, mount


@pytest.fixture(autouse=True)
def default_authentication(monkeypatch):
    monkeypatch.setattr(
        APIView, "authentication_classes", [SessionAuthentication, BasicAuthentication]
    )


@pytest.fixture(autouse=True)
def room_to_wait(configure):
    """Otherwise a response to Django's test client, which has no threads, waits for nothing."""
    configure(MAX_LONG_POLLS=10)


@pytest.fixture
def gates(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAT_GATES", str(tmp_path))
    return tmp_path


@pytest.fixture
def inbox(store, settings, gates):
    (inbox := Inbox(store)).handler("chat:")(obey)
    mount(settings, inbox, history=saved_history(store))
    return inbox


@pytest.fixture
def ann(inbox):
    return Browser()
