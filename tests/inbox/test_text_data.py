"""A message's data may be text."""

import pytest

from continuity.errors import InvalidRequest, TooLarge
from continuity.inbox import Inbox


def test_text_is_stored_as_utf8_and_equals_its_bytes_in_a_repeated_send(inbox):
    @inbox.handler("a")
    def forward(turn):
        turn.send("b", turn.message.data.decode() + "!", message_id="m")

    sent = inbox.send("a", "Grüße 🙂", message_id="m")
    assert sent.data == "Grüße 🙂".encode()
    assert inbox.send("a", sent.data, message_id="m") == sent
    inbox.drain()
    assert inbox.get("b", "m").data == "Grüße 🙂!".encode()


def test_the_size_limit_counts_the_bytes_of_text(store, configure):
    configure(MAX_MESSAGE_BYTES=1024)
    assert len(Inbox(store).send("a", "ü" * 512).data) == 1024
    with pytest.raises(TooLarge, match="1026"):
        Inbox(store).send("a", "ü" * 513)


@pytest.mark.parametrize(
    ("data", "problem"), [("ab\ud83d", "lone surrogate at index 2"), ({}, "bytes or a string")]
)
def test_other_data_is_refused_by_name(local, data, problem):
    with pytest.raises(InvalidRequest, match=f"^data .*{problem}"):
        local.send("a", data)


def test_a_snapshot_cannot_be_text(local):
    local.handler("a", attempts=1)(lambda turn: turn.save("text"))
    local.send("a", "", message_id="m")
    local.drain()
    assert "must be bytes, not str" in local.get("a", "m").error
