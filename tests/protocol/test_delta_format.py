"""A delta rebuilds its target from its source, and is about as long as their difference."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from continuity.protocol import deltas
from continuity.protocol.deltas import INSTRUCTION, BadDelta
from tests.support.stored import noise

pytestmark = pytest.mark.by_database

TEXT = noise(50_000).hex().encode()
MESSAGE = noise(300, 1)
sources = st.sampled_from([TEXT, bytes(20_000), b'{"role": "user"}, ' * 2000, TEXT[:5000] * 6])
edits = st.tuples(st.floats(0, 1), st.integers(0, 700), st.binary(max_size=80))


def edited(data, edits):
    for where, removed, added in edits:
        at = int(where * len(data))
        data = data[:at] + added + data[at + removed :]
    return data


def pieces_of(data, size):
    return (data[start : start + size] for start in range(0, len(data), size))


@settings(max_examples=200)
@given(sources, st.lists(edits, max_size=4), st.sampled_from([999, 4096, 10**6]))
def test_a_few_edits_give_a_delta_that_rebuilds_the_target(source, edits, piece_size):
    delta = deltas.between(source, target := edited(source, edits))
    assert deltas.size_of(delta) == len(target)
    assert deltas.apply(delta, source) == target
    assert deltas.apply_in_pieces(delta, pieces_of(source, piece_size)) == target


@pytest.mark.parametrize(
    "target",
    [
        TEXT + MESSAGE,
        MESSAGE + TEXT,
        b"turn 2" + TEXT[6:-9] + MESSAGE + b"tokens 7",
        TEXT[:40_000] + MESSAGE + TEXT[40_000:],
        TEXT[:100] + TEXT[30_000:] + MESSAGE,
        TEXT[50_000:] + MESSAGE + TEXT[:50_000],
    ],
    ids=["added", "put first", "both ends", "inserted", "oldest dropped", "halves swapped"],
)
def test_a_delta_is_about_as_long_as_what_is_new(target):
    delta = deltas.between(TEXT, target)
    assert deltas.apply(delta, TEXT) == target
    assert len(delta) < 2 * len(MESSAGE)


@pytest.mark.parametrize("target", [noise(100_000, 1), TEXT + noise(20_000), b"short"])
def test_there_is_no_delta_between_versions_that_are_not_alike(target):
    assert deltas.between(TEXT, target) is None


@pytest.mark.parametrize(
    ("delta", "cause"),
    [
        (INSTRUCTION.pack(0, 0, 1)[:-1], "middle of a step"),
        (INSTRUCTION.pack(4, 0, 0) + b"abc", "middle of a step"),
        (INSTRUCTION.pack(0, 3, 4), "source does not have"),
        (INSTRUCTION.pack(0, 0, 1) * (deltas.MAX_INSTRUCTIONS + 1), "more than 4096 steps"),
    ],
    ids=["cut step", "cut bytes", "beyond the source", "too many steps"],
)
def test_a_bad_delta_is_refused(delta, cause):
    with pytest.raises(BadDelta, match=cause):
        deltas.apply(delta, b"source")
    with pytest.raises(BadDelta, match=cause):
        deltas.apply_in_pieces(delta, [b"sou", b"rce"])


def test_the_delta_format_is_as_specified():
    delta = bytes.fromhex(
        "0000000000000002 0000000000000001 0000000000000003 6869"
        "0000000000000001 0000000000000000 0000000000000000 21"
    )
    assert deltas.apply(delta, b"source") == b"hiour!"
