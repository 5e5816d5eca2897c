import pytest
from django.contrib.admin.utils import quote
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils.html import escape

from continuity.models import AccessGrant
from tests.factories import AccessGrantFactory, UserFactory
from tests.support.calls import AWKWARD_KEYS, acquire, bind, expire, fill, nothing_changes, save

READ_ONLY = ["continuityrecord", "lease", "sessionsnapshot"]


def url(model, view="changelist", key=None):
    return reverse(f"admin:continuity_{model}_{view}", args=[] if key is None else [quote(key)])


def shown(response):
    return [row.pk for row in response.context["cl"].result_list]


def add_agent(store, key, holder="worker"):
    acquire(store, key, holder)
    bind(store, identity=key, session_id=key)
    save(store, identity=key, session=key, data=b"private memory")


@pytest.fixture
def admin(client, store):
    client.force_login(UserFactory(superuser=True))
    return client


def test_records_show_their_holder_and_lease_state(admin, store):
    add_agent(store, "a", "worker one")
    add_agent(store, "b", "worker two")
    expire("b")
    bind(store, identity="c", session_id="c")
    page = admin.get(url("continuityrecord")).content.decode()
    for holder, state in (("worker one", "live"), ("worker two", "expired"), ("-", "free")):
        assert f'"field-holder">{holder}</td><td class="field-lease_state">{state}</td>' in page


@pytest.mark.parametrize("model", READ_ONLY)
def test_not_even_a_superuser_can_write(admin, store, model):
    add_agent(store, "a")
    with nothing_changes():
        assert admin.post(url(model, "add"), {"identity": "b"}).status_code == 403
        assert admin.post(url(model, "change", "a"), {"generation": 9}).status_code == 403
        assert admin.post(url(model, "delete", "a"), {"post": "yes"}).status_code == 403
        admin.post(
            url(model), {"action": "delete_selected", "_selected_action": "a", "post": "yes"}
        )


@pytest.mark.parametrize("model", READ_ONLY)
def test_awkward_keys_open_and_stay_text(admin, store, model):
    for key in AWKWARD_KEYS:
        add_agent(store, key, holder="<script>x")
    listing = admin.get(url(model)).content.decode()
    for key in AWKWARD_KEYS:
        link = url(model, "change", key)
        page = admin.get(link).content.decode()
        assert escape(link) in listing
        assert f'"readonly">{escape(key)}<' in page
        assert all(raw not in page + listing for raw in ("<b>x", "<script>x", "private memory"))


@pytest.mark.parametrize("model", READ_ONLY)
def test_search_ignores_case_and_takes_wildcards_literally(admin, store, model):
    for key in ("Bob", "böb", "Örjan", "50%", "500", "x.([", "xy("):
        add_agent(store, key)
    for term, found in (
        ("BOB", "Bob"),
        ("BÖB", "böb"),
        ("örj", "Örjan"),
        ("0%", "50%"),
        ("x.(", "x.(["),
    ):
        assert shown(admin.get(url(model), {"q": term})) == [found]


def test_a_search_has_limits(admin, store):
    add_agent(store, "a" * 255)
    assert len(shown(admin.get(url("continuityrecord"), {"q": "A " * 1100 + "A" * 255}))) == 1
    for term in ("a aa aaa aaaa aaaaa aaaaaa", "a" * 256):
        assert b"at most 5 words" in admin.get(url("continuityrecord"), {"q": term}).content


def test_records_are_found_by_holder(admin, store):
    add_agent(store, "a", "pod-7")
    add_agent(store, "b", "pod-8")
    assert shown(admin.get(url("continuityrecord"), {"q": "POD-7"})) == ["a"]


@pytest.mark.parametrize("model", READ_ONLY)
def test_every_column_sorts_and_odd_urls_are_no_server_error(admin, store, model):
    add_agent(store, "a")
    for column in range(1, 6):
        assert shown(admin.get(url(model), {"o": column})) == ["a"]
    assert admin.get(url(model), {"q": "a\x00"}).status_code == 200
    assert admin.get(url(model, "change", "a\x00")).status_code == 302


def test_a_payload_cannot_be_probed_through_filters(admin):
    assert admin.get(url("sessionsnapshot"), {"payload__gt": "a"}).status_code == 400


def test_ten_thousand_rows_take_a_few_queries_and_no_payload(admin):
    keys = fill(10_000)
    for model in READ_ONLY:
        with CaptureQueriesContext(connection) as captured:
            assert shown(admin.get(url(model), {"p": 2})) == keys[100:200]
        # The session, its user, the count and the page.
        assert len(captured) == 4
        assert not any("payload" in query["sql"] for query in captured)


@pytest.mark.parametrize("model", READ_ONLY)
def test_staff_need_the_view_permission(client, store, model):
    user = UserFactory(is_staff=True)
    client.force_login(user)
    assert client.get(url(model)).status_code == 403
    user.user_permissions.add(Permission.objects.get(codename=f"view_{model}"))
    assert client.get(url(model)).status_code == 200


def test_grants_can_be_added_changed_found_and_deleted(admin):
    form = {"user": UserFactory(username="Robot").pk, "prefix": "team:", "level": "read"}
    admin.post(url("accessgrant", "add"), form)
    key = AccessGrant.objects.get(prefix="team:", level="read").pk
    admin.post(url("accessgrant", "change", key), form | {"level": "write"})
    assert AccessGrant.objects.get().level == "write"
    assert shown(admin.get(url("accessgrant"), {"q": "robot"})) == [key]
    admin.post(url("accessgrant", "delete", key), {"post": "yes"})
    assert not AccessGrant.objects.exists()


@pytest.mark.parametrize("prefix", [" ", "team: ", "a/b", "é" * 128, "taken"])
def test_a_bad_prefix_is_refused_and_never_trimmed(admin, prefix):
    user = AccessGrantFactory(prefix="taken").user
    form = {"user": user.pk, "prefix": prefix, "level": "read"}
    assert admin.post(url("accessgrant", "add"), form).context["adminform"].form.errors
    assert AccessGrant.objects.count() == 1
