"""An exception at point after point of each call harms no later call.

By default it interrupts each place in the code for transactions, locks and holds once, and a seeded
sample of the rest. EVERY_POINT=1 interrupts every point.
"""

import asyncio
import gc
import re
import sys
from contextlib import suppress

import pytest
from django.db import connection

from continuity.concurrency.event_loop import shared_loop
from continuity.models import Lease
from tests.interrupts import calls
from tests.interrupts.injector import (
    INTERRUPTS,
    TRANSACTIONS_LOCKS_AND_HOLDS,
    ControlC,
    Injector,
    SoftTimeLimit,
    choose,
)
from tests.interrupts.scene import BOBS, set_scene
from tests.support.concurrency import background_threads, eventually
from tests.support.connecting import needs_pool, pool_is_whole, pooled

# How often a call is made, until it passes the point at which it is to be interrupted.
TRIES = 3

# An object that is interrupted as it is made is left to the garbage collector, which complains.
pytestmark = [
    pytest.mark.filterwarnings(
        "ignore::ResourceWarning",
        "ignore:coroutine .* was never awaited",
        "ignore:Exception ignored .*MySQLResult.__del__",
        "ignore:Exception ignored .*<(socket.SocketIO|http.client.HTTPResponse) object",
        # Python forgets a thread whose start() is interrupted, and that thread ends at once.
        "ignore:Exception ignored in thread started by.*Thread._bootstrap",
    ),
    pytest.mark.by_database,
    pytest.mark.by_driver,
    pytest.mark.slow,
]


@pytest.fixture(autouse=True)
def _collected_while_those_warnings_are_ignored():
    yield
    gc.collect()


def attempt(get_ready, scene, injector):
    """Returns the exception that came out, if one did."""
    call = get_ready(scene)
    try:
        injector.start()
        call()
    except INTERRUPTS as interrupt:
        return interrupt
    finally:
        injector.stop()
    return None


def sweep(backend, get_ready, *, each_place=TRANSACTIONS_LOCKS_AND_HOLDS, sample=25):
    swallowed, kept_alive = [], []
    report = sys.unraisablehook

    def note_unraisable(unraisable):
        """Python itself drops an exception that is raised in a finaliser."""
        if isinstance(unraisable.exc_value, INTERRUPTS):
            swallowed.append(True)
        else:
            report(unraisable)

    def rehearse(scene):
        rehearsal = Injector()
        assert attempt(get_ready, scene, rehearsal) is None
        scene.check_unharmed()
        return rehearsal.points

    def inject(scene, point, kind):
        """Returns whether the call passed the point."""
        swallowed.clear()
        try:
            kept_alive.append(attempt(get_ready, scene, injector := Injector(point, kind)))
            if injector.has_raised and kind is ControlC and not injector.raised_in_finaliser:
                assert kept_alive[-1] or swallowed, "Ctrl-C was swallowed"
            scene.check_unharmed()
        except Exception as error:
            error.add_note(f"After {kind.__name__} at {point}")
            raise
        return injector.has_raised

    sys.unraisablehook = note_unraisable
    try:
        with set_scene(backend) as scene:
            # The first rounds fill caches, and so pass points that no later one does.
            *_, before_last, last = (rehearse(scene) for _ in range(3))
            chosen = choose(last, each_place, sample)
            # A call does not take the same path every time, so a point may not come again.
            usual = {point for point, _ in chosen} & set(before_last)
            injected = {
                point
                for point, kind in chosen
                if any(inject(scene, point, kind) for _ in range(TRIES if point in usual else 1))
            }
            print(f"{len(injected)} injected")
            assert len(injected & usual) > 0.8 * len(usual), usual - injected
            eventually(lambda: not Lease.objects.filter(identity__contains="carol", live=True))
            drop_tracebacks_inside_a_write(scene, kept_alive)
    finally:
        sys.unraisablehook = report


def drop_tracebacks_inside_a_write(scene, interrupts):
    """What the tracebacks kept alive is finalised at the worst moment."""

    def collect(execute, sql, *arguments):
        if interrupts and "continuity_sessionsnapshot" in sql:
            interrupts.clear()
            gc.collect()
        return execute(sql, *arguments)

    with connection.execute_wrapper(collect):
        calls.agent_save(scene)()
    scene.check_unharmed()


def by_name(*functions):
    return pytest.mark.parametrize("call", functions, ids=lambda function: function.__name__)


@by_name(calls.agent_save, calls.agent_load, calls.hold)
def test_an_interrupt_at_each_place_is_harmless_on_either_backend(backend, call):
    sweep(backend, call)


@by_name(
    calls.first_call_of_a_connection,
    calls.refused_save_that_raised_the_fence,
    calls.fenced,
    calls.fenced_that_raises,
    calls.save_inside_atomic,
    calls.async_hold,
    calls.hold_that_waits_in_vain,
)
def test_an_interrupt_at_each_place_is_harmless_in_process(store, call):
    sweep(store, call)


@by_name(calls.fenced_and_hold_on_a_stack, calls.async_hold_on_a_stack)
def test_an_interrupt_is_harmless_while_a_block_is_put_on_an_exit_stack(store, call):
    sweep(store, call, each_place=re.compile(r"/(blocks|contextlib|weakref)\.py"), sample=0)


@by_name(
    calls.refused_save,
    calls.save_inside_nested_atomic,
    calls.hold_again,
    calls.langgraph_saver,
    calls.adk_session,
    calls.cancel_a_question_by_name,
)
def test_sampled_interrupts_are_harmless_in_process(store, call):
    sweep(store, call, each_place=None, sample=60)


@by_name(calls.reset, calls.async_calls, calls.async_send, calls.agents_session, calls.watch)
def test_sampled_interrupts_are_harmless_on_either_backend(backend, call):
    sweep(backend, call, each_place=None)


def test_sampled_interrupts_of_a_send_and_its_turn_are_harmless(backend):
    sweep(backend, calls.send_and_drain, each_place=None, sample=50)


@by_name(
    calls.send_and_drain_an_async_handler,
    calls.drain_a_turn_that_is_postponed,
    calls.drain_a_turn_that_is_stopped,
    calls.drain_a_turn_that_asks_and_schedules,
    calls.drain_a_tick,
)
def test_sampled_interrupts_of_other_kinds_of_turn_are_harmless(store, call):
    sweep(store, call, each_place=None)


def test_an_interrupt_at_each_place_where_drain_waits_for_a_loop_is_harmless(store, caplog):
    places = re.compile(r"/(draining|loop_call|timed_task|asgiref/\w+)\.py")
    sweep(store, calls.send_and_drain_an_async_handler, each_place=places, sample=0)
    eventually(lambda: not asyncio.all_tasks(shared_loop().loop))
    gc.collect()
    assert "Task was destroyed" not in caplog.text


def test_an_interrupt_at_each_place_that_starts_a_turns_threads_is_harmless(store):
    places = re.compile(r"/(stop_listener|stream_writer|output|greenlets|threading)\.py")
    sweep(store, calls.drain_a_turn_that_emits, each_place=places, sample=0)
    eventually(lambda: not background_threads())


@pytest.mark.parametrize("name", calls.OTHER_CALLS)
def test_sampled_interrupts_of_the_remaining_calls_are_harmless(backend, name):
    sweep(backend, calls.OTHER_CALLS[name], each_place=None, sample=10)


@pytest.mark.only_on("mysql")
def test_an_interrupt_between_a_query_and_its_reply_comes_out_as_itself(store):
    with set_scene(store) as scene:
        for _ in range(2):
            attempt(calls.agent_save, scene, rehearsal := Injector())
        sent = [each for each in rehearsal.points if each.place.called in ("query", "sendall")]
        assert sent
        for point in sent:
            came_out = attempt(calls.agent_save, scene, injector := Injector(point, SoftTimeLimit))
            assert isinstance(came_out, SoftTimeLimit) or not injector.has_raised
            scene.check_unharmed()


HOSTS_QUERIES = {"no rows": "SELECT 1 WHERE 0", "no result": "DO 0", "an error": "SELECT nothing"}


@pytest.mark.only_on("mysql")
@pytest.mark.parametrize("sql", HOSTS_QUERIES.values(), ids=HOSTS_QUERIES)
def test_a_load_gets_its_own_reply_after_any_interrupt_in_the_hosts_query(store, sql):
    def hosts_query(scene):
        cursor = connection.cursor().cursor.cursor  # The driver's own.

        def query():
            with suppress(connection.Database.Error):
                cursor.execute(sql)

        return query

    driver = f"{connection.Database.__name__}."
    with set_scene(store) as scene:
        attempt(hosts_query, scene, rehearsal := Injector(inside=driver))
        assert rehearsal.points
        for point in rehearsal.points:
            attempt(hosts_query, scene, Injector(point, SoftTimeLimit, inside=driver))
            assert scene.bob.load() == BOBS, point


@needs_pool
@by_name(calls.agent_save, calls.save_inside_atomic)
def test_djangos_pool_loses_no_connection_to_an_interrupt(store, call):
    with pooled():
        sweep(store, call)
        connection.close()
        eventually(pool_is_whole)
