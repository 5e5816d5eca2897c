"""A turn's stream, as its readers see it."""

import threading

import pytest

from continuity.inbox import RetryLater

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.by_database]


def seen(chunks):
    return [each.data if each.kind == "data" else each.state or each.kind for each in chunks]


def test_a_reader_gets_each_chunk_while_the_turn_still_runs(inbox):
    has_read = threading.Semaphore(0)

    @inbox.handler("a")
    def handle(turn):
        for chunk in ("one", b"", b"\xff" * 300_000, "four"):
            turn.emit(chunk)
            assert has_read.acquire(timeout=10)
        turn.emit("last")

    inbox.send("a", b"", message_id="m")
    (worker := threading.Thread(target=inbox.run)).start()
    chunks = []
    for chunk in inbox.stream("a", "m", timeout=20):
        chunks.append(chunk)
        has_read.release()
    inbox.stop()
    worker.join()

    assert seen(chunks) == [b"one", b"", b"\xff" * 300_000, b"four", b"last", "done"]
    for number, chunk in enumerate(chunks, 1):
        assert list(inbox.stream("a", "m", after=chunk.cursor)) == chunks[number:]


def test_a_reused_step_emits_its_chunks_again(inbox):
    attempts = []

    @inbox.handler("a")
    def handle(turn):
        attempts.append(turn)
        turn.emit(f"attempt {len(attempts)}")
        turn.step("model", lambda key: [turn.emit(f"{n} of {len(attempts)}") for n in (1, 2)])
        if len(attempts) == 1:
            raise RetryLater(0)

    inbox.send("a", b"", message_id="m")
    inbox.drain()

    assert seen(inbox.stream("a", "m")) == [b"attempt 2", b"1 of 1", b"2 of 1", "done"]
