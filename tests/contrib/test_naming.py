import hashlib
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from continuity.contrib.naming import id_from, identity_for, is_shortened
from continuity.errors import InvalidRequest
from continuity.protocol import validation


@pytest.mark.parametrize(
    ("given_id", "identity"),
    [
        ("user-7:chat_1", "p:user-7:chat_1"),
        ("支援", "p:支援"),
        ("", "p:"),
        ("..", "p:.."),
        ("a/b c", "p:a%2Fb%20c"),
        ("a%2Fb", "p:a%252Fb"),
        ("\x00\n\u3000", "p:%00%0A%E3%80%80"),
        ("\ud83d\ude00", "p:%ED%A0%BD%ED%B8%80"),
        ("\U0001f600", "p:\U0001f600"),
        ("p:", "p:p:"),
    ],
)
def test_ids_are_escaped_as_stored_identities_expect(given_id, identity):
    assert identity_for(given_id, "p:", "id") == identity
    assert id_from(identity, "p:") == given_id


def test_every_character_gives_a_valid_key_and_round_trips():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    for start in range(0, len(everything), 28):
        some = everything[start : start + 28]
        assert id_from(validation.key(identity_for(some, "p:", "id"), "key"), "p:") == some


@given(st.text("%2F5/. p:\ud800é", max_size=20))
def test_ids_that_look_like_escapes_round_trip(given_id):
    assert id_from(identity_for(given_id, "p:", "id"), "p:") == given_id


def test_the_longest_id_fills_an_identity():
    assert len(identity_for("x" * 253, "p:", "id")) == 255


def test_long_ids_are_shortened_as_stored_identities_expect():
    digest = hashlib.sha256(b"x" * 254).hexdigest()[:32]
    assert identity_for("x" * 254, "p:", "id") == f"p:{'x' * 219}%%{digest}"


def test_shortened_ids_collide_neither_with_each_other_nor_with_ids_that_fit():
    ids = [each * 320 + end for each in ("x", "é", " ", "%", "\ud800") for end in "ab"]
    identities = [validation.key(identity_for(each, "p:", "id"), "key") for each in ids]
    lookalikes = [identity_for(each.removeprefix("p:"), "p:", "id") for each in identities]
    assert len({*identities, *lookalikes}) == 2 * len(ids)
    assert all(is_shortened(each, "p:") for each in identities)
    assert not is_shortened(identity_for("%%", "p%%:", "id"), "p%%:")


def test_an_id_that_is_not_a_string_is_converted_with_str():
    assert [identity_for(each, "p:", "id") for each in (7, Path("a/b"))] == ["p:7", "p:a%2Fb"]


@pytest.mark.parametrize(
    ("given_id", "prefix", "cause"),
    [
        (None, "p:", "thread_id is required"),
        ("x" * 40, "p" * 230, "prefix leaves 25 bytes"),
        ("a", "", "prefix must not be empty"),
        ("a", "p/", "prefix must not contain"),
    ],
)
def test_an_invalid_id_or_prefix_is_refused_with_its_cause(given_id, prefix, cause):
    with pytest.raises(InvalidRequest, match=cause):
        identity_for(given_id, prefix, "thread_id")
