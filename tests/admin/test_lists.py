import re
from html import unescape

import pytest
from django.contrib.auth.models import Permission
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape, strip_tags

from continuity.contrib.naming import identity_for
from continuity.inbox import Inbox
from continuity.models import AccessGrant, AuditEvent
from tests.factories import AccessGrantFactory, UserFactory
from tests.support.admin import links_in, page_url, shown, staff_with, text_of, url
from tests.support.ageing import HOUR, let_pass
from tests.support.calls import AWKWARD_KEYS, acquire, bind, expire, fill, nothing_changes, save
from tests.support.databases import scalar
from tests.support.inbox import send

pytestmark = [pytest.mark.by_database, pytest.mark.on_lowest]

READ_ONLY = ["continuityrecord", "lease", "sessionsnapshot"]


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
    let_pass(3 * HOUR, identity="b")
    bind(store, identity="c", session_id="c", generation=4)
    send(Inbox(store), "hello", identity="d")


def test_a_record_shows_its_lease_and_its_last_save(admin, three_states):
    live, expired, free, sent_to = map(",".join, cells(admin.get(url("continuityrecord"))))
    held = r"a,live \d+ min left worker one,\d+ s,\d+ s"
    assert re.fullmatch(rf"{held},\d+ s ago,version 1 14\sbytes,-", live)
    assert re.fullmatch(r"b,expired ran out \d+ days ago worker two,-,-,3 h ago,.*", expired)
    assert re.fullmatch(r"c,free *,-,-,\d+ s ago,generation 4,-", free)
    assert re.fullmatch(r"d,free *,-,-,-,-,1 due", sent_to)


def test_records_are_filtered_by_lease_state_and_staleness(admin, three_states):
    for query, found in (
        ("lease=live", ["a"]),
        ("lease=expired", ["b"]),
        ("lease=free", ["c", "d"]),
        ("stale=3600", ["b"]),
        ("stale=86400", []),
        ("stale=never", ["d"]),
        ("record=no", ["d"]),
        ("backlog=due", ["d"]),
        ("backlog=late", []),
        ("o=-0", ["d", "c", "b", "a"]),
        ("o=4&record=yes", ["b", "a", "c"]),
        ("q=D&record=no", ["d"]),
        ("stale=300&lease=live", []),
    ):
        assert shown(admin.get(f"{url('continuityrecord')}?{query}")) == found
    assert admin.get(url("continuityrecord"), {"stale": "9" * 30}).status_code == 302


def test_exactly_the_hung_agents_are_held_and_idle(admin, store):
    for key in ("hung", "saving", "just-woken", "asleep"):
        add_agent(store, key, ttl=600)
    acquire(store, "hung-without-record", ttl=600)
    store.release_leases([acquire(store, key) for key in ("just-woken", "asleep")])
    let_pass(2 * HOUR)
    save(store, 2, identity="saving", session="saving")
    acquire(store, "just-woken", ttl=600)
    page = admin.get(url("continuityrecord"), {"lease": "live", "stale": 300})
    assert [(row[0], *row[2:4]) for row in cells(page)] == [
        ("hung", "2 h", "2 h"),
        ("hung-without-record", "2 h", "2 h"),
    ]


def test_an_identity_is_listed_once_and_only_while_it_is_in_use(admin, store):
    inbox = Inbox(store)
    for key in ("both", "deleted"):
        add_agent(store, key)
    store.delete_continuity_record("deleted", fencing_token=1)
    store.release_leases([acquire(store, "deleted")])
    send(inbox, "hello", identity="both")
    keys = [f"sent-to:{n:02}" for n in range(12)]
    for key in keys:
        send(inbox, "hello", identity=key)
    assert shown(admin.get(url("continuityrecord"))) == ["both", *keys]
    assert shown(admin.get(url("continuityrecord"), {"q": "SENT"})) == keys


def test_every_choice_of_the_leases_filter_can_find_a_lease(admin, three_states):
    choices = re.findall(r'href="(\?lease=\w+)"', admin.get(url("lease")).content.decode())
    assert [shown(admin.get(url("lease") + each)) for each in choices] == [["a"], ["b"]]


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


def test_an_earlier_session_and_a_runtime_are_found(admin, store):
    add_agent(store, "other")
    bind(store, session_id="earlier", agent_runtime_id="engine-9")
    save(store, session="earlier")
    bind(store, session_id="now", generation=1, agent_runtime_id="engine-9")
    for term in ("EARLIER", "now", "engine-9 earlier"):
        assert shown(admin.get(url("continuityrecord"), {"q": term})) == ["a"]
    found = admin.get(url("auditevent"), {"q": "earlier"}).context["cl"].result_list
    assert [each.kind for each in found] == ["record_reset", "record_created"]


def test_events_are_found_by_the_holder_behind_an_api_user(admin, store, client, api_token):
    for identity, holder in (("a", "Pöd-7"), ("b", "pod-8")):
        client.post(
            "/api/continuity/v1/leases/acquire/",
            {"identities": [identity], "holder": holder},
            "application/json",
            headers={"Authorization": f"Token {api_token}"},
        )
    event = AuditEvent.objects.get(identity="a")
    page = admin.get(url("auditevent"), {"q": "pÖd"})
    assert shown(page) == [event.pk]
    assert f"Pöd-7 ({event.actor})" in text_of(page)


@pytest.mark.parametrize(
    "permission", ["continuityrecord", "lease", "sessionsnapshot", "auditevent", "accessgrant"]
)
def test_lists_link_to_no_page_that_the_user_may_not_open(client, store, permission):
    add_agent(store, "a")
    send(Inbox(store), "hello")
    adding = ["add_accessgrant"] if permission == "accessgrant" else []
    client.force_login(staff_with(f"view_{permission}", *adding))
    seen, found = set(), {"/admin/"}
    while found := found - seen:
        seen.add(address := found.pop())
        page = client.get(address)
        assert page.status_code == 200, address
        found |= set(map(unescape, re.findall(r'href="(/admin/[^"#]*)', page.content.decode())))
    assert url(permission) in seen
    assert (page_url() in seen) == (permission == "continuityrecord")


@pytest.mark.parametrize("model", READ_ONLY)
def test_every_column_sorts_and_odd_urls_are_no_server_error(admin, store, model):
    add_agent(store, "a")
    for column in range(1, 9):
        assert shown(admin.get(url(model), {"o": column})) == ["a"]
    assert admin.get(url(model), {"q": "a\x00"}).status_code == 200
    assert admin.get(url(model, "change", "a\x00")).status_code == 302


def test_a_payload_cannot_be_probed_through_filters(admin):
    assert admin.get(url("sessionsnapshot"), {"payload__gt": "a"}).status_code == 400


def test_two_thousand_rows_take_as_few_queries_as_ten_and_no_payload(admin, store):
    def selects(address):
        with CaptureQueriesContext(connection) as captured:
            assert admin.get(address).status_code == 200
        assert not any("payload" in query["sql"] for query in captured)
        return sum(query["sql"].lstrip("(").startswith("SELECT") for query in captured)

    for key in "0123456789":
        add_agent(store, key)
        send(Inbox(store), "hello", identity=key)
    others = "auditevent", "inboxmessage", "cronschedule", "pausedprefix", "overview"
    lists = [*map(url, (*READ_ONLY, *others)), "/admin/"]
    few = list(map(selects, lists))
    keys = [*"0123456789", *fill(2000)]
    for key in keys[:30]:
        Inbox(store).pause(key)
        Inbox(store).schedule(key, "digest", b"", cron="@yearly")
    assert list(map(selects, lists)) == few
    assert few[:-2] == [10, 4, 4, 4, 6, 4, 5]
    for model in READ_ONLY:
        assert shown(admin.get(url(model), {"p": 2})) == keys[100:200]


@pytest.mark.only_on("postgresql")
@pytest.mark.parametrize("model", ["continuityrecord", "overview"])
def test_postgresql_compiles_no_query_over_all_agents(admin, model):
    def note_jit(execute, sql, *args):
        if "continuity_sessionowner" in sql:
            seen.add(scalar("SHOW jit"))
        return execute(sql, *args)

    seen, before = set(), scalar("SHOW jit")
    with connection.execute_wrapper(note_jit):
        admin.get(url(model))
    assert (seen, scalar("SHOW jit")) == ({"off"}, before)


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


def test_agents_are_found_by_a_holder_as_it_is_printed_and_by_an_earlier_holder(admin, store):
    bind(store, identity="other")
    with store.hold("a") as agent:
        agent.save(b"state")
        [printed] = re.findall(r"\S+#[0-9a-f]{6}…", text_of(admin.get(url("continuityrecord"))))
        assert shown(admin.get(url("continuityrecord"), {"q": printed})) == ["a"]
    acquire(store, holder="successor")
    assert shown(admin.get(url("continuityrecord"), {"q": printed})) == ["a"]


@pytest.mark.parametrize("thread", ["my chat", "acme/7 100%", "a chat with more than five words"])
def test_an_agent_is_found_by_its_frameworks_id(admin, store, thread):
    bind(store, identity="langgraph:other", session_id="other")
    bind(store, identity=(identity := identity_for(thread, "langgraph:", "thread_id")))
    for term in (thread, f'"{thread}"'):
        assert shown(admin.get(url("continuityrecord"), {"q": term})) == [identity]


@pytest.mark.parametrize("column", [2, 3])
def test_empty_cells_sort_last_in_both_directions(admin, store, column):
    for identity in "az":
        send(Inbox(store), "hello", identity=identity)
    acquire(store, "held")
    for order in (column, -column):
        assert shown(admin.get(url("continuityrecord"), {"o": order}))[0] == "held"


@pytest.mark.parametrize(
    ("model", "query", "label"),
    [("continuityrecord", "lease=live", "Agents"), ("inboxmessage", "state=due", "Messages")],
)
def test_the_breadcrumb_leads_back_to_the_list_as_it_was_filtered(
    admin, store, model, query, label
):
    acquire(store, "agent-7")
    send(Inbox(store), "hello", identity="agent-7")
    agent = admin.get(*links_in(admin.get(f"{url(model)}?{query}"), "agent-7"))
    for page in (agent, admin.get(*links_in(agent, "hello"))):
        assert page.context["breadcrumbs"][2] == (label, f"{url(model)}?{query}")


def test_a_grant_with_a_star_is_saved_with_a_warning(admin):
    form = {"user": "operator", "prefix": "triage:*", "level": "read"}
    page = admin.post(url("accessgrant", "add"), form, follow=True)
    assert "no wildcards" in text_of(page)
    assert "You may have meant 'triage:'." in text_of(page)
