"""Previews and comparisons stay bounded, whatever the bytes are."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from continuity.admin import content
from continuity.admin.reading import diff

pytestmark = pytest.mark.by_version

MIB = 1024 * 1024
documents = st.recursive(
    st.none() | st.integers() | st.text('a "\\,:[]{}é', max_size=8),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('k"{', max_size=3), inner),
    max_leaves=20,
)


@given(documents)
def test_json_is_laid_out_as_the_standard_library_would(document):
    lines = content.preview(json.dumps([document]).encode(), most_lines=9999).lines
    assert lines == json.dumps([document], indent=2, ensure_ascii=False).split("\n")


@pytest.mark.parametrize("unit", [b"[", b'["\\', b"[ ", b"[1 ", b"x", b"\n", b"\xff", "é".encode()])
def test_a_huge_snapshot_gives_a_short_preview(unit):
    shown = content.preview(unit * (9 * MIB), most_lines=100, most_characters=20_000)
    assert shown.is_cut
    assert 0 < len(shown.lines) <= 100
    assert sum(map(len, shown.lines)) <= 20_000


def changes(result):
    marks = {"removed": "-", "added": "+", "same": " ", "gap": "..."}
    return [marks[line.change] + line.text for line in result.lines]


def numbered(**replaced):
    return "\n".join(replaced.get(f"at{n}", str(n)) for n in range(20)).encode()


def test_only_the_changes_and_their_surroundings_are_shown():
    result = diff.compare(numbered(), numbered(at0="x", at19="19\ny"))
    assert changes(result) == ["-0", "+x", " 1", " 2", " 3", "...", " 17", " 18", " 19", "+y"]
    assert (result.lines[-1].new_number, result.is_coarse, result.is_too_large) == (
        21,
        False,
        False,
    )


@pytest.mark.parametrize("steps", [0, 500, diff.MOST_STEPS])
@given(*[st.lists(st.sampled_from(["a", "b", "same\n" * 20, "many\n" * 150]), max_size=9)] * 2)
def test_the_changes_turn_one_version_into_the_other(steps, old, new):
    old, new = ("\n".join(each).encode() for each in (old, new))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diff, "MOST_STEPS", steps)
        result, lines = diff.compare(old, new), old.decode().splitlines()
    removed = {line.old_number for line in result.lines if line.change == "removed"}
    patched = [line for number, line in enumerate(lines, 1) if number not in removed]
    for line in result.lines:
        if line.change == "added":
            patched.insert(line.new_number - 1, line.text)
    assert patched == new.decode().splitlines()


def test_a_turn_at_the_end_of_a_long_conversation_is_found():
    old, new = (
        json.dumps({"turn": turns, "messages": [{"role": "user", "n": n} for n in range(turns)]})
        for turns in (30_000, 30_001)
    )
    found = changes(diff.compare(old.encode(), new.encode()))
    assert '+      "n": 30000' in found
    assert len(found) < 25


def test_a_large_log_that_starts_with_a_bracket_is_text():
    line = "[2026-01-01 12:00:00] the user did not consent"
    shown = content.preview(f"{line}\n".encode() * 50_000, most_lines=1)
    assert (shown.kind, shown.lines) == ("text", [line])


def test_past_its_budget_a_comparison_is_coarse_and_says_so(monkeypatch):
    monkeypatch.setattr(diff, "MOST_STEPS", 0)
    result = diff.compare(numbered(), numbered(at5="x", at7="y"))
    replaced = ["-5", "-6", "-7", "+x", "+6", "+y"]
    assert (changes(result), result.is_coarse) == (
        [" 2", " 3", " 4", *replaced, " 8", " 9", " 10"],
        True,
    )


def test_different_bytes_are_never_reported_as_the_same():
    spacing = diff.compare(b"[1]", b"[ 1 ]")
    assert (spacing.lines, spacing.same_bytes) == ([], False)
    far_away = diff.compare(b"x" * 9 * MIB, b"x" * 9 * MIB + b"y")
    assert far_away.lines[-1].text.endswith("xy")
    assert diff.compare(b"x", b"x").same_bytes


@given(
    st.lists(st.text('ab \n"\\u,[é支😀', max_size=60), max_size=5),
    st.booleans(),
    st.sampled_from([None, 1]),
    st.integers(7, 40),
)
def test_the_pages_of_json_join_up_wherever_they_are_cut(texts, as_ascii, indent, size):
    data = json.dumps({"k": [texts, 7]}, ensure_ascii=as_ascii, indent=indent).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(content, "REACH", 16)
        document = content.Content(data)
        starts = range(0, len(document.laid_out), size)
        pages = [line for at in starts for line in document.lines(at, at + size)]
    whole = content.Content(data).lines()
    assert "".join("".join(pages).split()) == "".join("".join(whole).split())


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps([text])], ids=["text", "JSON"])
def test_no_page_splits_a_word(wrap):
    words = [f"wörd{n}" for n in range(30_000)]
    document = content.Content(wrap(" ".join(words)).encode())
    starts = range(0, len(document.laid_out), content.CHUNK)
    pages = " ".join(line for at in starts for line in document.lines(at, at + content.CHUNK))
    assert re.findall(r"\w+", pages) == words


def test_line_breaks_are_shown_as_such_and_json_lines_stay_apart():
    data = b'{"a":"one\\ntwo \\\\n"}\n{}\n[1]\n'
    assert content.preview(data, most_lines=99).lines == [
        *("{", '  "a": "one', '      two \\\\n"', "}"),
        *("{}", "[", "  1", "]"),
    ]


def marked(result):
    return [text for line in result.lines for text, is_changed in line.pieces if is_changed]


@pytest.mark.parametrize(
    ("old", "new", "marks"),
    [
        ("a flight to Oslo at noon", "a flight to Rome at noon", ["Oslo", "Rome"]),
        ("pay 10 to Ann, 20 to Bo", "pay 11 to Ann, 21 to Bo", ["10", "20", "11", "21"]),
        ("明天去北京的航班", "明天去南京的航班", ["北", "南"]),
        ("it is due on Monday", "a new line\nit is due on Friday", ["Monday", "Friday"]),
        ("nothing in common", "quite different words", []),
    ],
)
def test_the_words_that_changed_are_marked(old, new, marks):
    assert marked(diff.compare(old.encode(), new.encode())) == marks


def test_every_change_in_versions_of_many_megabytes_is_found():
    messages = [{"role": "user", "content": f"number {n} " + "so " * 300} for n in range(12_000)]
    old = json.dumps({"turn": 1, "messages": messages})
    new = old.replace('"turn": 1', '"turn": 2').replace("number 9000 ", "figure 9000 ")
    result = diff.compare(old.encode(), new[:-2].encode() + b', "the last"]}')
    assert marked(result) == ["1", "2", "number", "figure", ","]
    assert '+    "the last"' in changes(result)
    assert (result.is_too_large, len(result.lines) < 30) == (False, True)


@pytest.mark.parametrize(
    ("unit", "count"),
    [(b"a line\n", diff.MOST_LINES + 1), (b"x", 16 * MIB + 1), (b"[", 50_000), (b"\xff", 5 * MIB)],
    ids=["lines", "bytes", "depth", "binary"],
)
def test_a_version_past_a_limit_is_not_compared(unit, count):
    huge, refused = unit * count, diff.Diff([], is_too_large=True)
    assert diff.compare(huge, b"wiped") == diff.compare(b"wiped", huge) == refused
    assert diff.compare(huge, huge).same_bytes


def test_lines_that_would_take_difflib_hours_are_compared_coarsely(monkeypatch):
    monkeypatch.setattr(diff, "MOST_STEPS", 100_000)
    old, new = ("".join(f"{n * step % 211}\n" for n in range(50_000)) for step in (1, 2))
    assert diff.compare(old.encode(), new.encode()).is_coarse


def test_a_common_line_between_two_changed_lines_is_not_shown_as_changed():
    old, new = ("".join(f"{word} {n}\n}},\n" for n in range(40)) + "},\n" * 300 for word in "ab")
    assert {"-},", "+},"}.isdisjoint(changes(diff.compare(old.encode(), new.encode())))


def test_a_small_change_is_found_among_too_many_repeats_to_search():
    middle = "".join(f"{n % 211}\n" for n in range(100_000))
    result = diff.compare(f"a\n{middle}b".encode(), f"x\n{middle}y".encode())
    assert [line for line in changes(result) if line[0] in "+-"] == ["-a", "+x", "-b", "+y"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("1.10", "1.1"),
        ("1e999", "2e999"),
        ("9" * 5000, "9" * 4999 + "8"),
        ("NaN", "-Infinity"),
        (r'"\ud800"', r'"\ud801"'),
        (r'"\ud800"', r'"\\ud800"'),
        ('{"a": 1, "a": 3}', '{"a": 2, "a": 3}'),
    ],
    ids=lambda each: each[:16],
)
def test_values_that_plain_json_loads_would_confuse_are_told_apart(old, new):
    found = changes(diff.compare(f"[{old}]".encode(), f"[{new}]".encode()))
    for marks, value in (("- ", old), ("+ ", new)):
        shown = "".join(line[1:] for line in found if line[0] in marks)
        assert shown.replace(" ", "") == f"[{value}]".replace(" ", "")
