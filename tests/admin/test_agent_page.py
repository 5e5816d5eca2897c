import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from continuity.db.transactions import Actor
from continuity.errors import StaleFencingToken
from continuity.protocol.calls import Calls
from continuity.store.backend import StoreBackend
from tests.support.admin import links_in, page_url, staff_with, text_of
from tests.support.ageing import DAY, let_pass
from tests.support.calls import AWKWARD_KEYS, acquire, bind, expire, save
from tests.support.stored import KEY, converse, damage, run

pytestmark = [pytest.mark.by_database, pytest.mark.by_version, pytest.mark.on_lowest]

VERSION = {"session": "s", "entry": 1}
CONTENT_PAGES = {
    "version": VERSION,
    "download": VERSION,
    "compare": VERSION | {"old_session": "s", "old_entry": 2},
}


def test_an_agents_page_shows_its_lease_sessions_versions_and_events(admin, store):
    acquire(store, holder="pod-7")
    bind(store, session_id="first")
    converse(store, 2, session="first")
    bind(store, session_id="second", generation=1)
    converse(store, 3, session="second", generation=1)
    with CaptureQueriesContext(connection) as captured:
        page = admin.get(page_url())
    assert not any("payload" in query["sql"] for query in captured)
    for expected in (
        "State live Holder pod-7",
        "Versions of session second",
        "second (bound) 1 3",
        "UTC pod-7 1 generation 1 previous_generation 0",
    ):
        assert expected in text_of(page)
    assert len(page.context["chart"].bars) == 3
    (earlier,) = links_in(page, "first")
    assert len(links_in(admin.get(earlier), "Download")) == 2


def test_every_version_and_event_can_be_paged_to(admin, store):
    for turn in range(1, 31):
        converse(store, turn, first=turn, token=acquire(store).fencing_token)
    for listed in ("versions", "events"):
        seen, following = 0, [page_url()]
        while following:
            page = admin.get(following[0])
            rows = page.context[listed]
            seen += len(rows if listed == "versions" else rows["rows"])
            following = [each for each in links_in(page, "Older") if each.endswith(f"#{listed}")]
        assert seen == 30


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b'{"a":[1.10,"\\u652f"],"a":{}}', 'as JSON { "a": [ 1.10, "支" ], "a": {} }'),
        ("\ufeff<script>\r\nzwei ü".encode(), "as text <script> zwei ü"),
        (b'["\\ud800\xe2\x80\xae"]', r'"\ud800\u202e"'),
        (b"\x00\xff<b>", "as hexadecimal 00000000 00 ff 3c 62 3e ..<b>"),
        (b"", "This version is empty"),
        (b"line\n" * 100_000, "Page 1 of 8"),
    ],
    ids=["JSON", "text", "invisible", "binary", "empty", "long"],
)
def test_a_version_is_previewed_and_downloaded(admin, store, configure, data, shown):
    configure(ENCRYPTION_KEYS=[KEY])
    save(store, data=data)
    save(store, 2)
    preview = admin.get(page_url("version", **VERSION))
    assert shown in text_of(preview)
    assert len(preview.content) < 100_000
    assert admin.get(*links_in(preview, "Download")).content == data


def test_versions_of_two_sessions_are_compared(admin, store):
    state = {"lines": list(range(50)), "mood": "<calm>"}
    save(store, session="old", data=json.dumps(state).encode())
    save(store, data=json.dumps(state | {"mood": "<lost>"}).encode())
    page = admin.get(page_url("compare", **VERSION, old_session="old", old_entry=1))
    changed = [line for line in page.context["diff"].lines if line.change != "same"]
    assert [(line.change, line.text) for line in changed] == [
        ("removed", '  "mood": "<calm>"'),
        ("added", '  "mood": "<lost>"'),
    ]
    assert b"&quot;mood&quot;: &quot;&lt;<mark>lost</mark>&gt;&quot;" in page.content


def test_awkward_names_stay_text_on_every_page_and_in_file_names(admin, store):
    for key in AWKWARD_KEYS:
        acquire(store, key, "<i>holder")
        bind(store, identity=key, session_id=key)
        converse(store, 2, identity=key, session=key)
        record = admin.get(page_url(identity=key))
        for label in ("Preview", "Changes", "Restore", "Revoke", "Reset", "Delete"):
            page = admin.get(links_in(record, label)[0])
            assert key in text_of(page)
            assert not re.search(rb"<b>x|<i>holder", page.content + record.content)
        download = admin.get(links_in(record, "Download")[0])
        assert download["Content-Type"] == "application/octet-stream"
        assert re.fullmatch(
            r"""attachment; filename(="|\*=utf-8'')[\w%-]+-2\.json"?""",
            download["Content-Disposition"],
        )


@pytest.mark.parametrize("name", CONTENT_PAGES)
def test_seeing_content_is_a_permission_of_its_own(client, store, name):
    converse(store, 2)
    address = page_url(name, **CONTENT_PAGES[name])
    for permissions, status in (
        (["view_snapshot_content"], 403),
        (["view_continuityrecord", "view_snapshot_content"], 200),
        (["view_continuityrecord", "view_sessionsnapshot"], 403),
    ):
        client.force_login(staff_with(*permissions))
        assert client.get(address).status_code == status
    assert links_in(client.get(page_url()), "(?:Preview|Download|Changes)") == []
    client.logout()
    assert "/login/" in client.get(address).url


@pytest.mark.parametrize(
    ("name", "query", "said"),
    [
        ("version", {"session": "s", "entry": 2}, "does not match its checksum"),
        ("download", {"session": "s", "entry": 9}, "not kept"),
        ("download", {"session": "another's", "entry": 1}, "not kept"),
        ("version", {"session": "s", "entry": "9" * 30}, "Entry must be"),
        ("compare", VERSION, "Session must be"),
        ("change", {"below": "x"}, "Below must be"),
        ("change", {"session": "\0"}, "Session must not"),
        ("change", {"session": "another's", "events": "-1"}, "Nothing is saved"),
    ],
)
def test_a_version_that_cannot_be_shown_is_explained(admin, store, name, query, said):
    converse(store, 2)
    damage()
    save(store, identity="b", session="another's")
    assert said in text_of(admin.get(page_url(name, **query), follow=True))


def test_newer_goes_back_one_page_and_leaves_the_other_lists_where_they_are(admin, store):
    def follow(page, label, listed):
        return admin.get(next(e for e in links_in(page, label) if e.endswith(f"#{listed}")))

    def entries(page):
        return [each["entry"] for each in page.context["versions"]]

    for turn in range(1, 31):
        converse(store, turn, first=turn, token=acquire(store).fencing_token)
    page = follow(admin.get(page_url()), "Older", "events")
    for label, newest in (("Older", 18), ("Older", 6), ("Newer", 18), ("Newer", 30)):
        page = follow(page, label, "versions")
        assert (entries(page)[0], page.context["events"]["start"]) == (newest, 13)
    assert not page.context["newer_versions"]


def test_a_page_of_versions_that_have_been_trimmed_says_so(admin, store):
    converse(store, 20)
    (older,) = links_in(admin.get(page_url()), "Older")
    run("prune", "--keep", 2)
    page = admin.get(older)
    assert "These versions have been trimmed. The oldest that is kept is entry 18." in text_of(page)
    assert "20 (latest)" in text_of(admin.get(*links_in(page, "Go to the newest")))


def test_a_takeover_is_one_click_away_after_many_ordinary_holds(admin, store):
    acquire(store, holder="dies")
    expire()
    for _ in range(15):
        store.release_leases([acquire(store)])
    page = admin.get(page_url())
    assert "previous_holder" not in text_of(page)
    filtered = admin.get(*links_in(page, r"Lease taken over \(1\)"))
    assert "previous_holder dies" in text_of(filtered)
    assert filtered.context["events"]["count"] == 1


def test_the_chart_spreads_bursts_out_and_links_to_the_jump(admin, client, store):
    for version in range(1, 31):
        save(store, version, data=b"x" * (5 if version >= 20 else 1000 + version))
        if version == 6:
            let_pass(DAY)
    page = admin.get(page_url())
    assert re.findall(r'"column" x="(\d+)"', page.content.decode()) == list(map(str, range(30)))
    (jump,) = links_in(page, "Largest jump")
    assert "Changes from entry 19 to entry 20" in text_of(admin.get(jump))
    client.force_login(staff_with("view_continuityrecord"))
    (jump,) = links_in(client.get(page_url()), "Largest jump")
    assert client.get(jump).context["versions"][0]["entry"] == 20


def test_versions_and_their_changes_can_be_stepped_through(admin, store):
    bind(store)
    converse(store, 3)
    page, titles = admin.get(page_url("version", session="s", entry=1)), []
    for label in ("Next version", "What this one changed", "Next version", "Previous version"):
        titles.append((page := admin.get(*links_in(page, label))).context["title"])
    changes = "Changes from entry 1 to entry 2", "Changes from entry 2 to entry 3"
    assert titles == ["Entry 2", *changes, changes[0]]
    assert not links_in(admin.get(page_url("version", session="s", entry=3)), "Next version")
    assert not links_in(admin.get(page_url("version", session="s", entry=1)), "Previous version")


@pytest.mark.parametrize(
    ("data", "ending"), [(b"{}", "json"), (b"{}\n{}", "jsonl"), (b"hello", "txt"), (b"\xff", "bin")]
)
def test_a_download_is_named_for_its_content(admin, store, data, ending):
    save(store, data=data)
    download = admin.get(page_url("download", session="s", entry=1))
    assert (download["Content-Disposition"].rpartition(".")[2], download.content) == (
        f'{ending}"',
        data,
    )


def test_events_have_their_exact_time_and_the_worker_behind_an_api_user(admin):
    store = Calls(StoreBackend(actor=Actor("shared")))
    acquire(store, holder="pod-1")
    bind(store)
    expire()
    acquire(store, holder="pod-2")
    with pytest.raises(StaleFencingToken):
        save(store)
    rows = re.findall(
        r"(\w+ \w+(?: over)?) [\d-]{10} [\d:]{8}\.\d{3} UTC (\S+) \(shared\)",
        text_of(admin.get(page_url())),
    )
    assert rows == [
        ("Write refused", "pod-1"),
        ("Lease taken over", "pod-2"),
        ("Record created", "pod-1"),
        ("Lease acquired", "pod-1"),
    ]
