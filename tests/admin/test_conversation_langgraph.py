"""A thread's checkpoints, written by real graphs and read as plain data."""

import json
import pickle
import sys
import tracemalloc
from base64 import b64decode
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, TypedDict

import ormsgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import MessagesState
from langgraph.types import interrupt

from continuity.admin import exact_json
from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.langgraph.admin import document
from continuity.contrib.langgraph.admin.transcoding import DELTA_SNAPSHOT, Transcoder
from continuity.contrib.langgraph.models import Checkpoint, Part
from tests.contrib.graphs import IDENTITY, SAVER, chain, concatenate, on, put
from tests.support.admin import links_in, page_url, staff_with, text_of
from tests.support.stored import KEY, damage, noise

pytestmark = pytest.mark.on_lowest


class DeltaMessages(TypedDict):
    messages: Annotated[list, DeltaChannel(concatenate, snapshot_frequency=5)]


def reply(state):
    return {"messages": [AIMessage(f"re {state['messages'][-1].content}")]}


def converse(graph, turns):
    for turn in range(turns):
        graph.invoke({"messages": [HumanMessage(f"<q{turn}>")]}, on())


def latest(admin, **query):
    return admin.get(page_url("checkpoint", IDENTITY, **query), follow=True)


def said(page):
    messages = (row["message"] for row in page.context["viewer"]["chat"]["rows"])
    return [(each.role, each.parts[0].text) for each in messages]


@pytest.mark.parametrize("state", [MessagesState, DeltaMessages])
def test_every_checkpoint_is_listed_and_reads_as_langgraph_loads_it(admin, configure, state):
    configure(ENCRYPTION_KEYS=[KEY])
    converse(graph := chain(SAVER, state, reply=reply), 9)
    first = admin.get(page_url("checkpoints", IDENTITY))
    links = links_in(first, "Step") + links_in(admin.get(links_in(first, "Next")[0]), "Step")
    history = list(graph.get_state_history(on()))
    assert len(links) == len(history) == 27
    roles = {"human": "user", "ai": "assistant"}
    for link, snapshot in list(zip(links, history, strict=True))[:-1:2]:
        expected = [(roles[each.type], each.content) for each in snapshot.values["messages"]]
        assert said(admin.get(link)) == expected
    page = latest(admin)
    assert ("Stored as updates: messages" in text_of(page)) == (state is DeltaMessages)
    assert "langchain_core.messages.ai.AIMessage" in text_of(admin.get(*links_in(page, "Raw")))
    changes = admin.get(*links_in(page, "Changes")).context["diff"].lines
    assert [line.change for line in changes if "re <q8>" in line.text] == ["added"]
    downloaded = json.loads(admin.get(*links_in(page, "Download")).content)
    assert downloaded["values"]["messages"][-1]["value"]["content"] == "re <q8>"


def test_a_subgraph_at_an_interrupt_shows_its_messages_and_pending_writes(admin):
    inner = chain(None, MessagesState, reply=reply, ask=lambda state: interrupt("Refund <b>it?"))
    converse(chain(SAVER, MessagesState, billing=inner), 1)
    listed = admin.get(page_url("checkpoints", IDENTITY))
    of_subgraph = admin.get(links_in(listed, "subgraph billing")[0])
    assert len(links_in(of_subgraph, "Step")) == 3 < len(links_in(listed, "Step"))
    page = admin.get(links_in(of_subgraph, "Step")[0])
    assert said(page) == [("user", "<q0>"), ("assistant", "re <q0>")]
    assert "Pending writes __interrupt__" in text_of(page)
    assert "Refund <b>it?" in text_of(page)
    assert said(latest(admin)) == [("user", "<q0>")]


def test_checkpoints_are_linked_and_shown_only_with_the_content_permission(client, store):
    put(mood="calm")
    for permissions, status in ((["view_snapshot_content"], 200), ([], 403)):
        client.force_login(staff_with("view_continuityrecord", *permissions))
        for name in ("checkpoints", "checkpoint"):
            address = page_url(name, IDENTITY)
            assert client.get(address).status_code == status
            linked = links_in(client.get(page_url(identity=IDENTITY)), "checkpoint")
            assert (address in linked) == (status == 200)


class Verbatim(JsonPlusSerializer):
    """Stores a pair of a type and bytes as it is."""

    def dumps_typed(self, value):
        return value if isinstance(value, tuple) else super().dumps_typed(value)


class ImportsWhenLoaded:
    def __reduce__(self):
        return __import__, ("this",)


def extension(code, *payload):
    return ormsgpack.packb(ormsgpack.Ext(code, ormsgpack.packb(payload)))


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (("pickle", pickle.dumps(ImportsWhenLoaded())), "never loads one"),
        (("msgpack", extension(0, "this", "s", 1)), '"$type": "this.s", "value": 1'),
        (("msgpack", extension(99)), '"$type": "extension 99"'),
        (("msgpack", b"\x92\x01"), "not valid msgpack"),
        (("msgpack", b"\x91" * 5000 + b"\x01"), "too deeply nested"),
        (("msgpack", b"\xdd\xff\xff\xff\xff" + b"\x90" * 5000), "not valid msgpack"),
        (("msgpack", b"\xdc\x13\x88" + b"\x90" * 5000), "too large"),
        (("msgpack", b"\xa3\xed\xa0\x80"), "not valid msgpack"),
        (("msgpack", b"\x81\x80\x01"), "not valid msgpack"),
        (("msgpack", b"\x82\x01\x02\xa11\x03"), '"1": 2, "1": 3'),
        (("msgpack", b"\x81\x92\x01\x02\xca\x7f\xc0\0\0"), '"[1,2]": NaN'),
        (("msgpack", b"\xd6\xff\0\0\0\1"), "1970-01-01T00:00:01"),
        (("json", b' [{"role": "user", "content": "hi"}] '), "User #1 hi"),
        (("json", b"1.10"), '"odd": 1.10'),
        (("json", b'{"a": '), "not valid json"),
        (("bytes", b"\xff"), '"base64": "/w=="'),
        (("<yaml>", b"a: 1"), "the type '<yaml>'"),
        (datetime(2026, 1, 2, tzinfo=UTC), '"value": "2026-01-02T00:00:00+00:00"'),
    ],
    ids=lambda each: each[:20] if isinstance(each, str) else "",
)
def test_an_odd_value_is_never_run_and_hides_no_other(admin, monkeypatch, value, shown):
    monkeypatch.setattr(document, "MOST_VALUES", 2000)
    put(saver=ContinuitySaver(serde=Verbatim()), mood="calm", odd=value)
    text = text_of(latest(admin))
    assert (shown in text, '"mood": "calm"' in text, "this" in sys.modules) == (True, True, False)


def test_an_encrypting_serialiser_is_named(admin):
    class Reversing:
        def encrypt(self, plain):
            return "reversed", plain[::-1]

    put(saver=ContinuitySaver(serde=EncryptedSerializer(Reversing())), checkpoint_id="c1", a=1)
    (link,) = links_in(admin.get(page_url("checkpoints", IDENTITY)), "c1")
    assert "encrypted by the graph's serialiser" in text_of(admin.get(link))


def test_damage_and_bad_addresses_are_explained(admin):
    put(put(checkpoint_id="c1"), checkpoint_id="c2", mood="calm", large=noise(3000))
    damage(Part)
    damage(Checkpoint, checkpoint_id="c1")
    assert "does not match its checksum" in text_of(latest(admin))
    assert '"mood": "calm"' in text_of(latest(admin))
    listed = admin.get(page_url("checkpoints", IDENTITY))
    assert ("checksum" in text_of(listed), len(links_in(listed, "c2"))) == (True, 1)
    assert "checksum" in text_of(latest(admin, id="c1"))
    assert "not kept" in text_of(latest(admin, id="c3"))
    assert "Id must" in text_of(latest(admin, id="\0"))
    assert "Graph must" in text_of(latest(admin, graph="\0"))


def test_a_value_too_large_to_show_is_still_compared_and_downloaded(admin):
    old, new = (letter * document.LARGEST_VALUE for letter in "ab")
    put(put(checkpoint_id="c1", large=old), checkpoint_id="c2", mood="calm", large=new)
    page = latest(admin)
    assert ("too large" in text_of(page), '"mood": "calm"' in text_of(page)) == (True, True)
    changes = admin.get(*links_in(page, "Changes")).context["diff"].lines
    assert [line.change for line in changes if "sha256" in line.text] == ["removed", "added"]
    large = json.loads(admin.get(*links_in(page, "Download")).content)["values"]["large"]
    assert SAVER.serde.loads_typed((large["$type"], b64decode(large["base64"]))) == new


def transcoded(data):
    return json.loads(exact_json.write(Transcoder(10**6).msgpack(data)))


def test_msgpack_gives_the_json_of_the_same_value():
    sizes = (0, 1, 15, 16, 31, 32, 255, 256)
    value = [
        *(None, True, False, 0.1, -1e300, 2**64 - 1, '"\n支' * 50_000, [0] * 2**16),
        *(sign * 2**bits + step for bits in range(63) for sign in (1, -1) for step in (0, -1)),
        *(each for n in sizes for each in ("x" * n, [None] * n, dict.fromkeys(range(n), "é"))),
    ]
    packed = ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)
    assert transcoded(packed) == json.loads(json.dumps(value))


@given(st.integers(0, 200), st.binary(max_size=3))
def test_damaged_msgpack_is_refused_or_gives_json(at, wrong):
    _, packed = JsonPlusSerializer().dumps_typed([HumanMessage("hi"), {1: b"x"}])
    try:
        transcoded(packed[:at] + wrong + packed[at + len(wrong) :])
    except ValueError as error:
        is_refusal = not isinstance(error, json.JSONDecodeError)
        assert is_refusal


def test_millions_of_containers_are_refused_before_they_are_built():
    packed = ormsgpack.packb([[]] * 2_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(exact_json.TooLargeToParse):
            transcoded(packed)
        assert tracemalloc.get_traced_memory()[1] < 2 * len(packed)
    finally:
        tracemalloc.stop()


def test_keys_inside_keys_cannot_swell_without_limit():
    packed = b"\xa1k"
    for _ in range(60):
        packed = b"\x81%b\x01" % ormsgpack.packb(ormsgpack.Ext(DELTA_SNAPSHOT, packed))
    with pytest.raises(exact_json.TooLargeToParse):
        transcoded(packed)


def ask_first(state):
    interrupt({"refund": "<b>5"})


def crash(state):
    raise ValueError("<b>no card")


@pytest.mark.parametrize(
    ("node", "kind", "text"),
    [(ask_first, "question", '{ "refund": "<b>5" }'), (crash, "error", "ValueError('<b>no card')")],
)
def test_a_nodes_question_or_exception_is_in_the_conversation(admin, node, kind, text):
    with suppress(ValueError):
        converse(chain(SAVER, MessagesState, pay=node), 1)
    page = latest(admin)
    [message] = page.context["viewer"]["chat"]["pending"]
    assert (message.name, [(each.kind, each.summary) for each in message.parts]) == (
        "pay",
        [(kind, text)],
    )
    assert f"Node pay {kind.title()} {text}" in text_of(page)
    assert b"<b>5" not in page.content
    assert b"<b>no" not in page.content


def test_checkpoints_can_be_stepped_through_and_any_two_compared(admin):
    converse(graph := chain(SAVER, MessagesState, reply=reply), 2)
    ids = [each.config["configurable"]["checkpoint_id"] for each in graph.get_state_history(on())]
    page, seen = latest(admin), []
    for label in ("Previous version", "Next version"):
        while links := links_in(page, label):
            seen.append((page := admin.get(*links)).context["checkpoint"]["id"])
    assert seen == ids[1:] + ids[-2::-1]
    assert [each["id"] for each in page.context["others"]] == ids[1:]
    lines = latest(admin, show="changes", old=ids[-1]).context["diff"].lines
    assert [line.change for line in lines if "re <q" in line.text] == ["added"] * 2
    assert "not kept" in text_of(latest(admin, show="changes", old="gone"))
