import re
from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape, strip_tags

from continuity.models import AccessGrant, SessionSnapshot
from tests.factories import AccessGrantFactory, UserFactory
from tests.support.admin import links_in, text_of, url
from tests.support.calls import AWKWARD_KEYS, acquire, bind, expire, fill, nothing_changes, save

READ_ONLY = ["continuityrecord", "lease", "sessionsnapshot"]


def shown(response):
    return [row.pk for row in response.context["cl"].result_list]


def add_agent(store, key, holder="worker", **options):
    acquire(store, key, holder, **options)
    bind(store, identity=key, session_id=key)
    save(store, identity=key, session=key, data=b"private memory")


def cells(response):
    rows = re.findall(r"<tr>(.*?)</tr>", response.content.decode().partition("<tbody>")[2], re.S)
    return [[strip_tags(cell) for cell in re.findall(r"<t[dh].*?</t[dh]>", row)] for row in rows]


@pytest.fixture
def three_states(store):
    add_agent(store, "a", "worker one", ttl=600)
    add_agent(store, "b", "worker two")
    expire("b")
    SessionSnapshot.objects.filter(pk="b").update(saved_at=datetime.now(UTC) - timedelta(hours=3))
    bind(store, identity="c", session_id="c", generation=4)


def test_a_record_shows_its_lease_and_its_last_save(admin, three_states):
    live, expired, free = cells(admin.get(url("continuityrecord")))
    assert re.fullmatch(r"a,worker one,live,\d+ min,0,1,14\sbytes,\d+ s ago", ",".join(live))
    assert re.fullmatch(r"b,worker two,expired,ran out \d+ days ago,.*,3 h ago", ",".join(expired))
    assert free == ["c", "-", "free", "-", "4", "0", "-", "-"]


def test_records_are_filtered_by_lease_state_and_staleness(admin, three_states):
    for query, found in (
        ("lease=live", ["a"]),
        ("lease=expired", ["b"]),
        ("lease=free", ["c"]),
        ("stale=3600", ["b"]),
        ("stale=86400", []),
        ("stale=never", ["c"]),
        ("stale=300&lease=live", []),
    ):
        assert shown(admin.get(f"{url('continuityrecord')}?{query}")) == found
    assert admin.get(url("continuityrecord"), {"stale": "9" * 30}).status_code == 302


def test_identities_without_a_record_are_found_too(admin, store):
    add_agent(store, "x:bound")
    acquire(store, "x:leased")
    save(store, identity="x:saved", session="t")
    assert shown(admin.get(url("lease"), {"record": "no"})) == ["x:leased"]
    assert shown(admin.get(url("sessionsnapshot"), {"record": "no"})) == ["t"]
    for model, query, unbound in (
        ("continuityrecord", {"q": "X:"}, "leased|saved"),
        ("lease", {}, "leased"),
        ("sessionsnapshot", {}, "saved"),
        ("auditevent", {"kind": "lease_acquired"}, "leased"),
    ):
        links = links_in(admin.get(url(model), query), f"x:(?:{unbound})")
        assert len(links) == len(unbound.split("|"))
        assert all("This identity has no record" in text_of(admin.get(link)) for link in links)


@pytest.mark.parametrize("model", READ_ONLY)
def test_not_even_a_superuser_can_write(admin, store, model):
    add_agent(store, "a")
    with nothing_changes():
        assert admin.post(url(model, "add"), {"identity": "b"}).status_code == 403
        assert admin.post(url(model, "change", "a"), {"generation": 9}).status_code == 403
        assert admin.post(url(model, "delete", "a"), {"post": "yes"}).status_code in (302, 403)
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
        assert f">{escape(key)}<" in page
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
    for column in range(1, 9):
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
        # The session, its user, the count and the page; for records, fences, snapshots and time.
        selects = [query for query in captured if query["sql"].startswith("SELECT")]
        assert len(selects) == (7 if model == "continuityrecord" else 4)
        assert not any("payload" in query["sql"] for query in captured)


@pytest.mark.parametrize("model", [*READ_ONLY, "auditevent"])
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


def test_a_grant_takes_its_user_by_name_and_shows_the_name(admin):
    robot = UserFactory(username="Robot")
    numbered = UserFactory(username=str(robot.pk))
    for user in (robot, numbered):
        form = {"user": user.username, "prefix": user.username, "level": "read"}
        admin.post(url("accessgrant", "add"), form)
        grant = AccessGrant.objects.get(prefix=user.username, user=user)
        page = admin.get(url("accessgrant", "change", grant.pk)).content.decode()
        assert f'name="user" value="{user.username}"' in page
    for name in ("nobody", "9" * 30):
        page = admin.post(url("accessgrant", "add"), form | {"user": name})
        assert f"There is no user “{name}”" in text_of(page)
