"""A snapshot's messages can all be reached and read, whatever else is in it."""

import html
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from continuity.admin import exact_json
from continuity.admin.reading import conversation
from tests.support.admin import links_in, page_url, text_of
from tests.support.calls import save

MIB = 1024 * 1024
PREVIEW = {"session": "s", "entry": 1}


def chat(count, about="Line"):
    return [
        {"role": ("assistant", "user")[n % 2], "content": f"{about} {n}.\nSecond line" + " la" * 90}
        for n in range(1, count + 1)
    ]


@pytest.fixture
def preview(admin, store):
    def preview(document, **query):
        save(store, data=document if isinstance(document, bytes) else json.dumps(document).encode())
        return admin.get(page_url("version", **PREVIEW, **query))

    return preview


@pytest.fixture
def compare(admin, store):
    def compare(*documents):
        for version, document in enumerate(documents, 1):
            save(store, version, data=json.dumps(document).encode())
        return admin.get(page_url("compare", session="s", entry=2, old_session="s", old_entry=1))

    return compare


def following(admin, page, label):
    yield page
    while links := links_in(page, label):
        yield (page := admin.get(links[0]))


def numbers_on(page):
    return [int(n) for n in re.findall(r"Line (\d+)\.\n *Second line", page.content.decode())]


def test_a_thousand_messages_are_read_from_the_newest_end_and_in_the_raw_view(admin, preview):
    newest = preview({"turn": 1000, "messages": chat(1000), "usage": {"tokens": 311}})
    assert '"turn": 1000' in text_of(newest)
    assert '"tokens": 311' in text_of(newest)
    pages = list(following(admin, newest, "Older"))
    assert [n for page in pages[::-1] for n in numbers_on(page)] == list(range(1, 1001))
    assert numbers_on(admin.get(*links_in(newest, "Oldest"))) == numbers_on(pages[-1])
    assert numbers_on(admin.get(*links_in(pages[-1], "Newer"))) == numbers_on(pages[-2])

    raw = admin.get(*links_in(newest, "Raw"))
    assert numbers_on(raw)[-1] == 1000
    pages = list(following(admin, raw, "Previous"))
    assert [n for page in pages[::-1] for n in numbers_on(page)] == list(range(1, 1001))
    assert numbers_on(admin.get(*links_in(raw, "Conversation"))) == numbers_on(newest)


def test_each_of_several_conversations_can_be_chosen(admin, preview):
    lines = (json.dumps({"id": n, "messages": chat(2, f"Talk{n}")}) for n in range(30))
    first = preview("\n".join(lines).encode())
    assert "[0].messages is one of 30 lists" in text_of(first)
    assert "User #1 Talk29 1." in text_of(admin.get(*links_in(first, r"\[29]")))


def test_content_stays_text_and_odd_items_are_shown(preview):
    markup = "<script>alert(1)</script>"
    call = {"id": markup, "function": {"name": markup, "arguments": markup}}
    messages = [
        {"role": '"><i>', "name": markup, "content": f"{markup}\ud800\u202e\0"},
        {"role": "assistant", "tool_calls": [call, "stray"]},
        {"role": "user", "content": [{"type": "hologram", "depth": markup}]},
        "a bare string",
        {"note": "no role"},
    ]
    data = json.dumps({markup: messages}).encode()[:-2]
    page = preview(data + b',{"role":"user","content":"first","content":1.10}]}')
    assert not re.search(rb"<script>alert|<i>", page.content)
    for shown in (
        rf"{markup}\ud800\u202e\u0000",
        '"type": "hologram"',
        *("stray", "a bare string", '"note": "no role"'),
        '"content": "first", "content": 1.10',
    ):
        assert shown in text_of(page)


def test_a_huge_part_hides_neither_the_next_part_nor_its_own_end(admin, preview):
    parts = [{"type": "text", "text": text} for text in ("long " * 20_000 + "END", "And then?")]
    page = preview([*chat(400), {"role": "user", "content": parts}])
    assert "And then?" in text_of(page)
    raw = admin.get(*links_in(page, "Read all of it"))
    whole = " ".join(map(text_of, following(admin, raw, "Next")))
    assert (whole.count("long"), "long END" in whole) == (20_000, True)


WORDS = [f"W{n}W" for n in range(5)]
KEYS = "role type content parts blocks data text name id tool_calls function arguments value"
KEYS += " kwargs lc $type message author actions kind part_kind block_type output function_call"
TYPES = "user tool ai request text tool_use tool_result reasoning function_call tool-return"
values = st.recursive(
    st.sampled_from([*WORDS, *TYPES.split(), None, 1, True]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=5)
    ),
    max_leaves=12,
)


@given(
    st.sampled_from([{"role": "user"}, {"role": "tool"}, {"type": "ai"}, {"type": "reasoning"}]),
    st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=4),
    values,
)
def test_no_word_of_any_message_is_left_out(role, fields, body):
    data = json.dumps({**role, "content": body, **fields}).encode()
    shown = repr(conversation.shown(*exact_json.parse(data)))
    assert [each for each in WORDS if each.encode() in data and each not in shown] == []


HELLO = b'{"role":"user","content":"hello"}'


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (b"[%b,%b]" % (HELLO, b"[" * 50_000 + b"]" * 50_000), "hello"),
        (b"[%b,%b]" % (HELLO, b'{"role":"user","content":%b}' % (b"[" * 700 + b"]" * 700)), "#2"),
        (b'[%b,{"role":"user","content":[%b1]}]' % (HELLO, b"[]," * 30_000), "too long to show"),
        (b'{"numbers":[%b1],"messages":[%b]}' % (b"1," * 400_000, HELLO), "User #1 hello"),
        (b'{"numbers":[%b1],"messages":[%b]}' % (b"1," * MIB, HELLO), "too many values"),
        (b'[%b,"%b"]' % (HELLO, b"\\n" * MIB), "too many values"),
        (b'[%b,"%b"]' % (HELLO, b"x" * 16 * MIB), "too large"),
        (b'[{"role":"user","content":[NaN,%b]}]' % (b"9" * 5000), "NaN"),
        (b"\xef\xbb\xbf [ %b ]" % HELLO, "User #1 hello"),
        (HELLO, "User #1 hello"),
        (b"[%b,%b" % (HELLO, HELLO[:20]), "as text"),
        (b'{"messages":[%b' % (HELLO + b",") * 70_000, "as text"),
        (b'{"users":[{"role":"admin","name":"Ann"}]}', "as JSON"),
        (b"[" * 3 * MIB, "too many values"),
        (b'["' + b"\\" * 3 * MIB, "as text"),
        (b"\x80\x04cos\nsystem\n", "as hexadecimal"),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_odd_content_gives_a_sensible_page(preview, data, shown):
    page = preview(data)
    assert shown in text_of(page)
    assert len(page.content) < 3 * MIB


@pytest.mark.parametrize(
    "query",
    [{"to": 0}, {"to": 99, "list": 9}, {"view": "raw", "p": 99}, {"view": "raw", "message": 99}],
)
def test_a_page_number_out_of_range_gives_the_nearest_page(preview, query):
    assert numbers_on(preview(chat(2), **query)) == [1, 2]


def test_versions_too_large_to_compare_can_be_read_and_downloaded(admin, compare):
    page = compare([1] * 600_000, [2])
    assert "too large to compare" in text_of(page)
    assert "[1, 1, 1," in text_of(admin.get(links_in(page, "Preview")[0]))
    downloads = [json.loads(admin.get(link).content) for link in links_in(page, "Download")]
    assert downloads == [[1] * 600_000, [2]]


def test_a_comparison_escapes_markup_and_invisible_characters(compare):
    page = compare(["<b> and some more words \ud800"], ["<i> and some more words \u202e"])
    assert not re.search("<[bi]> and|\u202e", page.content.decode())
    assert [each in text_of(page) for each in ("ud800", r"\u202e")] == [True, True]


def test_a_wipe_shows_the_removed_messages_and_what_replaced_them(admin, compare):
    page = compare({"messages": chat(450)}, {"messages": [], "summary": "Forgotten."})
    assert '"summary": "Forgotten."' in text_of(page)
    assert len(page.context["rows"]) < 60
    unfolded = following(admin, admin.get(links_in(page, "more lines")[0]), "Next")
    removed = re.findall(r"Line (\d+)\.", " ".join(map(text_of, unfolded)))
    assert removed == [str(n) for n in range(1, 451)]


def test_one_word_of_a_long_message_is_marked(admin, compare):
    text = " ".join(f"word{n}" for n in range(800))
    page = compare(
        *([{"role": "user", "content": each}] for each in (text, text.replace("word400", "<new>")))
    )
    marks = re.findall(r"word399 <mark>(.*?)</mark> word401", page.content.decode())
    assert list(map(html.unescape, marks)) == ["word400", "<new>"]
    assert "word200" not in text_of(page)
    assert "word200" in text_of(admin.get(*links_in(page, "Unfold")))
