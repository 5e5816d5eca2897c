"""A reused step emits its chunks again, so that a stream reads like one undisturbed run."""

import asyncio
import random
import threading
from contextlib import suppress
from contextvars import copy_context
from itertools import count

import pytest

from continuity.errors import TooLarge
from continuity.inbox import RetryLater, recorded
from continuity.protocol.turns import Step
from tests.support.inbox import in_attempts, send
from tests.support.streams import stored


def says(turn, *chunks):
    return lambda key, *args: [*map(turn.emit, chunks), None][-1]


def fails_after(turn, chunk):
    def call(key):
        turn.emit(chunk)
        raise ValueError("cut off")

    return call


def test_a_reused_step_emits_its_chunks_again_in_their_place(inbox):
    def program(turn):
        attempt = turn.message.attempts
        turn.emit(f"before {attempt}")
        turn.step("model", says(turn, f"one {attempt}", b"", b"\xff"))
        turn.emit(f"after {attempt}")

    in_attempts(inbox, program, program, program)
    assert stored(inbox) == [b"before 3", b"one 1", b"", b"\xff", b"after 3", "done"]


def test_a_step_that_raised_or_that_the_retry_does_not_reach_is_not_emitted_again(local):
    def first(turn):
        turn.step("left behind", says(turn, "left behind"))
        with suppress(ValueError):
            turn.step("model", fails_after(turn, "half"))

    in_attempts(local, first, lambda turn: turn.step("model", says(turn, "whole")))
    assert stored(local) == [b"whole", "done"]


def test_a_reused_step_emits_all_that_its_inner_steps_did_even_if_they_raised(local):
    def program(turn):
        def outer(key):
            turn.emit("begin")
            with suppress(ValueError):
                turn.step("model", fails_after(turn, "half"))
            turn.emit("once more")
            turn.step("model", says(turn, f"whole {turn.message.attempts}"))

        turn.step("outer", outer)

    in_attempts(local, program, program)
    assert stored(local) == [b"begin", b"half", b"once more", b"whole 1", "done"]


def test_a_thread_with_the_steps_context_emits_for_the_step(local):
    def program(turn):
        def call(key):
            thread = threading.Thread(target=copy_context().run, args=(turn.emit, "in a thread"))
            thread.start()
            thread.join()

        turn.step("model", call)

    in_attempts(local, program, program)
    assert stored(local) == [b"in a thread", "done"]


def test_a_step_that_finds_another_record_when_it_ends_keeps_its_own_chunks(local, monkeypatch):
    def accept(self, step, own):
        if own and self.name == "inner":
            step = Step(step.key, step.result, b'[["emit", "AAAAAXg="]]')
        real(self, step, own)

    def program(turn):
        turn.step("outer", lambda key: turn.step("inner", says(turn, "own")))

    real = recorded.OpenStep._accept
    monkeypatch.setattr(recorded.OpenStep, "_accept", accept)
    in_attempts(local, program, program)
    assert stored(local) == [b"own", "done"]


def test_chunks_that_are_emitted_again_count_towards_the_limit(local, configure):
    def second(turn):
        turn.step("model", pytest.fail)
        with pytest.raises(TooLarge):
            turn.emit("three")

    configure(MAX_STREAM_BYTES=10)
    in_attempts(local, lambda turn: turn.step("model", says(turn, "one", "two")), second)
    assert stored(local) == [b"one", b"two", "done"]


def run_twice(inbox, program):
    @inbox.handler("a")
    async def handle(turn):
        attempts.append(turn)
        await program(turn, len(attempts))
        if len(attempts) == 1:
            raise RetryLater(0)

    attempts = []
    send(inbox, "m")
    inbox.drain()
    return stored(inbox)


def test_parallel_steps_each_emit_their_own_chunks_again(inbox):
    async def program(turn, attempt):
        async def call(key, name):
            for number in range(3):
                turn.emit(f"{name}{number}:{attempt}")
                await both.wait()

        both = asyncio.Barrier(2)
        await asyncio.gather(*(turn.astep("model", call, name) for name in "ab"))

    *chunks, end = run_twice(inbox, program)
    assert (len(chunks), end) == (6, "done")
    for name in (b"a", b"b"):
        own = [each for each in chunks if each.startswith(name)]
        assert own == [b"%s%d:1" % (name, number) for number in range(3)]


def test_a_task_that_outlives_its_step_emits_for_the_work_around_that_step(local):
    async def program(turn, attempt):
        async def later(event, chunk):
            await event.wait()
            turn.emit(chunk)

        async def inner(key):
            turn.emit("inner")
            tasks.append(asyncio.create_task(later(inner_has_ended, "in outer")))
            tasks.append(asyncio.create_task(later(outer_has_ended, "in the handler")))

        async def outer(key):
            await turn.astep("inner", inner)
            inner_has_ended.set()
            await tasks[0]

        tasks, inner_has_ended, outer_has_ended = [], asyncio.Event(), asyncio.Event()
        await turn.astep("outer", outer)
        outer_has_ended.set()
        await asyncio.gather(*tasks)

    assert run_twice(local, program) == [b"inner", b"in outer", "done"]


@pytest.mark.parametrize("seed", range(8))
def test_a_finished_stream_tells_the_story_that_the_turn_commits(local, seed):
    """The model never repeats itself, and its answers decide what the handler does next.

    Each piece of work returns what it has said, so the result is the stream of one whole run.
    """
    chance, answers, crashes = random.Random(seed), count(), iter(range(6))

    def work(turn, depth, plan):
        def say(text):
            turn.emit(text)
            return [text]

        def model(key, context):
            answer = next(answers)
            return answer, say(f"m{answer}") + (work(turn, depth + 1, answer) if depth < 2 else [])

        story, choices = [], random.Random(f"{seed} {plan}")
        for _ in range(3):
            if chance.random() < 0.12 and next(crashes, None) is not None:
                raise RetryLater(0)
            story += say(f"t{plan}")
            if (choice := choices.random()) < 0.7:
                plan, said = turn.step("model", model, [depth, plan])
                story += said
            elif choice < 0.85:
                with suppress(ValueError):
                    turn.step("flaky", fails_after(turn, "half"))
                story.append("half")
        return story

    @local.handler("a", attempts=1)
    def handle(turn):
        story = work(turn, 0, "start")
        if len(local.list_attempts("a", "m")) == 1:
            raise RetryLater(0)
        return " ".join(story)

    send(local, "m")
    assert local.drain() > 1
    assert stored(local) == [*local.get("a", "m").result.split(), "done"]
