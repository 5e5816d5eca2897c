"""What the runnable host adds to the admin, and what every page does in an outage."""

import re
import sqlite3
from contextlib import closing

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.urls import reverse
from rest_framework.authtoken.models import Token

from tests.factories import UserFactory
from tests.support.admin import in_another_tab, links_in, page_url, staff_with, text_of, url
from tests.support.calls import bind
from tests.support.concurrency import in_threads
from tests.support.databases import database_unreachable, scalar


def tokens(view="changelist", *args):
    return reverse(f"admin:authtoken_tokenproxy_{view}", args=args)


def test_an_api_key_is_shown_only_when_it_is_created(admin):
    owner = UserFactory(superuser=True, username="owner")
    made = admin.post(tokens("add"), {"user": owner.pk})
    key = Token.objects.get(user=owner).key
    assert key in text_of(made)
    pages = [tokens(view, owner.pk) for view in ("change", "delete", "history")]
    pages += [tokens(), reverse("admin:index"), reverse("admin:auth_user_delete", args=[owner.pk])]
    for address in pages:
        page = admin.get(address)
        assert "owner" in text_of(page)
        assert key not in page.content.decode()
    assert admin.get(tokens(), {"key__startswith": key[0]}).status_code == 400
    admin.post(tokens("delete", owner.pk), {"post": "yes"})
    assert not Token.objects.exists()


def test_staff_can_neither_make_nor_move_a_superusers_token(client, store):
    about_tokens = Permission.objects.filter(content_type__app_label="authtoken")
    staff, owner = (
        staff_with(*(each.codename for each in about_tokens)),
        UserFactory(superuser=True),
    )
    Token.objects.create(user=staff)
    client.force_login(staff)
    for address in (tokens("add"), tokens("change", staff.pk)):
        assert client.post(address, {"user": owner.pk}).status_code == 403


def test_a_weak_password_is_refused(admin):
    form = {"username": "new", "usable_password": "true", "password1": "1", "password2": "1"}
    assert "too short" in text_of(admin.post(reverse("admin:auth_user_add"), form))


def test_the_admin_and_the_printed_address_lead_to_the_api_docs(admin):
    assert links_in(admin.get(url("lease")), "API docs") == ["/api/docs/"]
    assert admin.get("/api/continuity/").url == "/api/docs/"


def assert_explains(response):
    assert response.status_code == 503
    assert re.search(rb"<h1>The database is not answering", response.content)


def test_every_page_explains_an_unreachable_database(admin, store):
    bind(store)
    with database_unreachable():
        for address in (url("continuityrecord"), url("accessgrant"), url("lease"), page_url()):
            assert_explains(admin.get(address))
        assert_explains(admin.post(page_url("delete")))
        admin.raise_request_exception = False
        assert_explains(admin.get(reverse("admin:index")))


@pytest.mark.only_on("sqlite")
def test_pages_explain_the_outage_while_sqlite_is_locked(admin, store):
    bind(store)
    scalar("PRAGMA busy_timeout = 10")
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert_explains(admin.get(page_url()))
    connection.close()
    assert admin.get(page_url()).status_code == 200


@pytest.mark.by_database
# On SQLite the host runs the two clicks one after the other, by an option that the tests remove.
@pytest.mark.parametrize(
    "at_once", [False, pytest.param(True, marks=pytest.mark.only_on("postgresql", "mysql"))]
)
def test_the_second_click_on_save_says_what_to_do_about_the_missed_key(admin, at_once):
    def click():
        return text_of(in_another_tab(admin).post(tokens("add"), {"user": owner.pk}))

    owner = UserFactory()
    pages = in_threads(2, lambda _: click()) if at_once else [click(), click()]
    key = Token.objects.get(user=owner).key
    found = {(key in each, "delete that token and add another" in each) for each in pages}
    assert found == {(True, False), (False, True)}
