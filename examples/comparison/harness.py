"""Puts a framework's own store and ours through the same two trials, and prints the figures."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

from django.core.management import call_command

from continuity.errors import LeaseHeld
from examples.comparison.workers import THE_START, Contender, Job, Terms, Worker, replies_in

TURNS_EACH = 100
TURNS_WHILE_FROZEN = 3


@dataclass(frozen=True)
class Race:
    kept: int
    built_on_the_one_before: int
    changes_of_worker: int
    refusals: int


@dataclass(frozen=True)
class Freeze:
    changed_the_head: bool
    refusals: list[str]


def judge(head: list[str], refusals: int) -> Race:
    replies = replies_in(head)
    turns = [turn for turn, _ in replies]
    before = [THE_START, *turns]
    return Race(
        kept=len(set(turns)),
        built_on_the_one_before=sum(on == before[at] for at, (_, on) in enumerate(replies)),
        changes_of_worker=sum(one[0] != other[0] for one, other in pairwise(turns)),
        refusals=refusals,
    )


def collide(contender: Contender, a: Worker, b: Worker) -> list[str]:
    """B asks for its first turn in the middle of A's, so that no verdict is left to timing."""
    a.stall_in_a_turn(contender, "race")
    kept_out = b.do(Job(contender, "race", [1], Terms(wait=0)))
    refusals = a.finish()
    if kept_out == [LeaseHeld.__name__]:
        # Give a store with holds time to wait. From outside, waiting looks like being slow.
        return refusals + b.do(Job(contender, "race", [1]))
    return refusals + kept_out


def race(contender: Contender, a: Worker, b: Worker) -> Race:
    refusals = collide(contender, a, b)
    for worker in (a, b):
        worker.begin(Job(contender, "race", range(2, TURNS_EACH + 1)))
    refusals += a.wait() + b.wait()
    return judge(contender.head("race"), len(refusals))


def freeze(contender: Contender, a: Worker, b: Worker) -> Freeze:
    a.freeze_in_a_turn(contender, "freeze")
    b.do(Job(contender, "freeze", range(1, TURNS_WHILE_FROZEN + 1)))
    before = contender.head("freeze")
    if len(replies_in(before)) != TURNS_WHILE_FROZEN:
        sys.exit(f"FAILED: with {contender.name}, the second worker could not take over")
    refusals = a.wake_and_finish()
    return Freeze(contender.head("freeze") != before, refusals)


def column(name: str, raced: Race, frozen: Freeze) -> dict[str, object]:
    return {
        "": name,
        f"Turns in the head, of {2 * TURNS_EACH}": raced.kept,
        "Built on the turn before": raced.built_on_the_one_before,
        "Turns that raised an error": raced.refusals,
        "Times that the worker changed": raced.changes_of_worker,
        "The frozen worker changed the head": "yes" if frozen.changed_the_head else "no",
        "The frozen worker was told": ", ".join(frozen.refusals) or "nothing",
    }


def keeps_the_promise(raced: Race, frozen: Freeze) -> bool:
    whole = raced.kept == raced.built_on_the_one_before == 2 * TURNS_EACH
    return whole and not frozen.changed_the_head and bool(frozen.refusals)


def compare(theirs: Contender, ours: Contender, set_up_django: Callable[[], None]) -> None:
    """Exits with an error unless ours keeps its promise. Each process calls `set_up_django`."""
    with closing(Worker("A", set_up_django)) as a, closing(Worker("B", set_up_django)) as b:
        set_up_django()
        call_command("migrate", verbosity=0)
        a.wait()
        b.wait()
        their_trials = race(theirs, a, b), freeze(theirs, a, b)
        our_trials = race(ours, a, b), freeze(ours, a, b)
    left, right = column(theirs.name, *their_trials), column(ours.name, *our_trials)
    for label in left:
        print(f"{label:<36}{left[label]!s:>20}{right[label]!s:>20}")
    if not keeps_the_promise(*our_trials):
        sys.exit(f"FAILED: {ours.name} lost a turn, or let a stale one in")
