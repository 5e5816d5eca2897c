"""Streams expire, and are encrypted, verified and erased with their identity, but not exported."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from django.db.models import F

from continuity.db.instants import MILLISECOND
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.inbox import Inbox
from continuity.models import MessagePart, Stream
from continuity.protocol.calls import backend_of
from continuity.protocol.turns import Done, Errored, Piece
from continuity.store import ContinuityStore
from continuity.store.messages import removal
from continuity.store.messages.streams import expiry
from tests.support.ageing import DAY, HOUR, let_pass
from tests.support.calls import expire
from tests.support.concurrency import eventually
from tests.support.databases import delete_all_rows
from tests.support.inbox import claim, ending, send, working
from tests.support.stored import KEY, OTHER_KEY, damage, run
from tests.support.streams import append_piece, follow, next_of, piece, stored, stream_parts

pytestmark = pytest.mark.by_database

DONE = Done(None, (), None)
CHUNKS = [b"secret 1", b"secret 2", b"secret 3"]


def emit_in_parts(inbox, store, outcome=None, identity="a"):
    """Each chunk but the first begins in one part and ends in the next."""
    send(inbox, "m", identity=identity)
    claim(store, f"worker of {identity}", prefix=identity)
    whole = piece(*CHUNKS).data
    for start, end in ((0, 15), (15, 30), (30, 36)):
        assert append_piece(store, Piece(start, whole[start:end]), identity=identity) == "stored"
    if outcome:
        backend_of(store).run(ending(outcome, identity, attempts=1))


def age(time):
    let_pass(time)
    Stream.objects.update(since=F("since") - time // MILLISECOND)


def sweep():
    """As any worker does. Returns the parts of streams that are left."""
    removal._sweep_at.clear()
    inbox = Inbox(ContinuityStore())
    inbox.handler("nobody")(pytest.fail)
    inbox.drain()
    return stream_parts().count()


@pytest.mark.parametrize(("outcome", "state"), [(DONE, "done"), (Errored("boom"), "failed")])
def test_chunks_go_an_hour_after_their_message_has_ended(local, store, outcome, state):
    emit_in_parts(local, store)
    age(2 * HOUR)
    assert (sweep(), stored(local)) == (3, CHUNKS)
    age(HOUR / 2)
    backend_of(store).run(ending(outcome, attempts=1))
    age(HOUR * 0.9)
    assert (sweep(), stored(local)) == (3, [*CHUNKS, state])
    cursor = next(follow(local)).cursor
    age(HOUR * 0.2)
    assert (stored(local), stored(local, after=cursor)) == ([state], ["reset", state])
    assert (sweep(), Stream.objects.count(), stored(local)) == (0, 0, [state])
    run("verify")


def test_a_worker_removes_expired_streams_by_itself_a_few_at_a_time(
    local, store, configure, monkeypatch
):
    monkeypatch.setattr(expiry, "STREAMS_AT_ONCE", 2)
    monkeypatch.setattr(removal, "_sweep_at", {})
    configure(STREAM_RETENTION=timedelta(minutes=1))
    for identity in "abcde":
        emit_in_parts(local, store, DONE, identity)
    age(timedelta(minutes=2))
    local.handler("nobody")(pytest.fail)
    with working(local):
        eventually(lambda: not Stream.objects.exists())
    assert not stream_parts()


def test_the_chunks_of_a_replaced_attempt_go_while_the_message_still_runs(local, store):
    emit_in_parts(local, store)
    expire()
    token = claim(store, "another worker").turns[0].grant.fencing_token
    append_piece(store, piece(b"new"), token)
    age(2 * HOUR)
    assert (sweep(), Stream.objects.count(), stored(local)) == (1, 1, [b"new"])


def test_chunks_go_with_their_message_even_if_they_could_stay_longer(local, store, configure):
    configure(STREAM_RETENTION=30 * DAY)
    emit_in_parts(local, store, DONE)
    age(8 * DAY)
    assert (sweep(), Stream.objects.count()) == (0, 0)


def test_erasing_an_identity_removes_its_chunks_and_refuses_further_ones(local, store):
    emit_in_parts(local, store, identity="b")
    emit_in_parts(local, store)
    store.erase("a")
    assert append_piece(store, piece(b"late", offset=36)) == "refused"
    assert not MessagePart.objects.filter(identity="a")
    assert (Stream.objects.count(), stored(local, identity="b")) == (1, CHUNKS)


def test_chunks_are_encrypted_and_can_be_moved_to_another_key_mid_stream(local, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    emit_in_parts(local, store)
    payloads = stream_parts().values_list("payload", flat=True)
    assert [b"secret" in bytes(each) for each in payloads] == [False] * 3
    assert next_of(reader := follow(local), 3) == CHUNKS
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    with pytest.raises(EncryptionKeyMissing):
        stored(local)
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    assert append_piece(store, piece(b"new key", offset=36)) == "stored"
    run("reencrypt")
    configure(ENCRYPTION_KEYS=[OTHER_KEY], ENCRYPTION_REQUIRED=True)
    assert (next_of(reader), stored(local)) == ([b"new key"], [*CHUNKS, b"new key"])
    run("verify")


def test_a_process_without_the_key_cannot_append_in_plain_text(local, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    emit_in_parts(local, store)
    configure(ENCRYPTION_KEYS=[])
    with pytest.raises(EncryptionKeyMissing):
        append_piece(store, piece(b"plain", offset=36))
    assert stream_parts().count() == 3


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("harm", ["damaged", "deleted"])
def test_a_part_that_is_damaged_or_deleted_is_corruption(local, store, harm, number):
    emit_in_parts(local, store, DONE)
    key = stream_parts()[number].pk
    if harm == "damaged":
        damage(MessagePart, pk=key)
    else:
        MessagePart.objects.filter(pk=key).delete()
    with pytest.raises(Corruption, match="The stream of message 'm'"):
        stored(local)
    # verify does not look into a stream, so it cannot tell that the last part is missing.
    if (harm, number) != ("deleted", 2):
        assert "The stream of message 'm'" in run("verify", fails=True).err


def test_damage_reaches_a_reader_who_is_waiting(inbox, store):
    emit_in_parts(inbox, store)
    reader = follow(inbox)
    assert next_of(reader, 3) == CHUNKS
    append_piece(store, piece(b"more", offset=36))
    damage(MessagePart, pk=stream_parts().last().pk)
    with pytest.raises(Corruption):
        next(reader)


def test_an_export_leaves_the_chunks_out(local, store, tmp_path):
    emit_in_parts(local, store, DONE)
    run("export", tmp_path / "file")
    with closing(sqlite3.connect(tmp_path / "file")) as file:
        assert file.execute("SELECT slot FROM message_parts").fetchall() == [("data",)]
    delete_all_rows()
    run("import", tmp_path / "file")
    assert stored(local) == ["done"]
    run("verify")


def test_a_step_that_was_exported_emits_its_chunks_again(local, tmp_path):
    @local.handler("a", attempts=1)
    def handle(turn):
        turn.step("model", lambda key: turn.emit(f"before the move: {not has_moved}"))
        assert has_moved

    has_moved = False
    send(local, "m")
    local.drain()
    run("export", tmp_path / "file")
    delete_all_rows()
    run("import", tmp_path / "file")
    has_moved = local.retry("a", "m")
    local.drain()
    assert stored(local) == [b"before the move: True", "done"]
