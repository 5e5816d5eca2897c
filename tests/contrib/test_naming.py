import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from continuity.contrib.naming import id_from, identity_for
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
def test_the_encoding_that_stored_identities_depend_on(given_id, identity):
    assert identity_for(given_id, "p:", "id") == identity
    assert id_from(identity, "p:") == given_id


def test_every_character_makes_a_key_and_comes_back():
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    for start in range(0, len(everything), 28):
        some = everything[start : start + 28]
        assert id_from(validation.key(identity_for(some, "p:", "id"), "key"), "p:") == some


@given(st.text("%2F5/. p:\ud800é", max_size=20))
def test_ids_that_look_like_escapes_come_back(given_id):
    assert id_from(identity_for(given_id, "p:", "id"), "p:") == given_id


def test_the_longest_id_fills_an_identity():
    assert len(identity_for("x" * 253, "p:", "id")) == 255


@pytest.mark.parametrize(
    ("given_id", "prefix", "cause"),
    [
        ("x" * 254, "p:", "thread_id is too long: .* 256 bytes"),
        ("é" * 127, "p:", "thread_id is too long: .* 256 bytes"),
        (" " * 85, "p:", "thread_id is too long: .* 257 bytes"),
        (7, "p:", "thread_id must be a string"),
        ("a", "", "prefix must not be empty"),
        ("a", "p/", "prefix must not contain"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_cause(given_id, prefix, cause):
    with pytest.raises(InvalidRequest, match=cause):
        identity_for(given_id, prefix, "thread_id")
