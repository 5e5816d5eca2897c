"""What the sweep interrupts. Each function gets ready, and returns the call to interrupt."""

import asyncio
import sys
from contextlib import AsyncExitStack, ExitStack, suppress
from datetime import UTC, datetime
from functools import partial

from django.contrib.auth.models import Group
from django.db import Error, transaction

from continuity import testing
from continuity.contrib.openai_agents import ContinuitySession
from continuity.errors import BindingMismatch, LeaseHeld, StaleFencingToken, Unavailable
from continuity.inbox import Inbox, RetryLater
from tests.contrib.graphs import SAVER, on, put
from tests.interrupts.injector import INTERRUPTS
from tests.interrupts.scene import BOBS
from tests.support.calls import acquire, bind, save
from tests.support.concurrency import eventually
from tests.support.inbox import append, send, state_of, states

HOLD_TTL = 3
FAR_AHEAD = datetime(2100, 1, 1, tzinfo=UTC)


def agent_save(scene):
    def call():
        scene.alice.save(state := scene.new_state())
        assert scene.is_stored(state)

    return call


def agent_load(scene):
    return scene.alice.load


def first_call_of_a_connection(scene):
    transaction.get_connection().close()
    return agent_save(scene)


def refused_save(scene):
    def call():
        with suppress(StaleFencingToken):
            save(scene.backend, identity="alice", token=0)

    return call


def refused_save_that_raised_the_fence(scene):
    """The rollback must take the fence back, wherever the interrupt is raised."""
    bind(scene.backend, identity="dave", session_id="daves")

    def call():
        try:
            with suppress(BindingMismatch):
                save(scene.backend, identity="dave", token=9)
        finally:
            assert (
                scene.other.scalar("SELECT fence FROM continuity_fence WHERE identity = 'dave'")
                == 1
            )

    return call


def fenced(scene):
    name, state = scene.new("fenced "), scene.new_state()

    def call():
        try:
            with scene.backend.fenced("alice", fencing_token=scene.alice.fencing_token):
                Group.objects.create(name=name)
                scene.alice.save(state)
        finally:
            # Waits for a commit that was on its way.
            scene.other.lock_fences()
            assert scene.has_group(name) == scene.is_stored(state)
        assert scene.is_stored(state)

    return call


def fenced_and_hold_on_a_stack(scene):
    def call():
        with ExitStack() as stack:
            stack.enter_context(scene.backend.hold(scene.new("carol"), ttl=HOLD_TTL))
            token = scene.alice.fencing_token
            stack.enter_context(scene.backend.fenced("alice", fencing_token=token))

    return call


def fenced_that_raises(scene):
    name = scene.new("undone ")

    def call():
        try:
            with (
                suppress(ZeroDivisionError),
                scene.backend.fenced("alice", fencing_token=scene.alice.fencing_token),
            ):
                Group.objects.create(name=name)
                raise ZeroDivisionError
        finally:
            assert not scene.has_group(name)

    return call


def _going_on_inside(block, inner_block, scene):
    """The caller catches the interrupt inside its transaction, which then commits or raises."""
    name, caught = scene.new("joined "), []

    def call():
        with suppress(Unavailable, Error):
            with block():
                Group.objects.create(name=name)
                try:
                    with inner_block():
                        scene.alice.save(scene.new_state())
                except INTERRUPTS as interrupt:
                    caught.append(interrupt)
            assert scene.has_group(name)
        if caught:
            raise caught[0]
        assert scene.has_group(name)

    return call


def save_inside_atomic(scene):
    return _going_on_inside(transaction.atomic, suppress, scene)


def save_inside_nested_atomic(scene):
    return _going_on_inside(transaction.atomic, transaction.atomic, scene)


def hold(scene):
    def call():
        with scene.backend.hold(scene.new("carol"), ttl=HOLD_TTL):
            pass

    return call


def hold_again(scene):
    """In process, an interrupted hold gives its lease back, so the next one need not wait."""

    def call():
        with scene.backend.hold("carol", ttl=3600):
            pass

    return call


def hold_that_waits_in_vain(scene):
    """Whatever happens, the hold leaves the queue."""

    def call():
        try:
            with suppress(LeaseHeld), scene.backend.hold("bob", wait=0.05):
                pass
        finally:
            # An interrupted leave is retried as the exception passes the hold.
            assert scene.other.scalar("SELECT COUNT(*) FROM continuity_waiter") == 0

    return call


def watch(scene):
    def call():
        assert [each.data for each in scene.backend.watch("bob", timeout=0.02)] == [BOBS]

    return call


def reset(scene):
    def call():
        with scene.backend.hold(scene.new("carol"), ttl=HOLD_TTL) as agent:
            agent.reset()
            agent.lost.wait(0.001)

    return call


def _in_a_task(coroutine_function):
    """The task catches the interrupt, and its loop goes on until the threads have answered."""

    async def catching():
        try:
            await coroutine_function()
        except INTERRUPTS as interrupt:
            return interrupt

    def call():
        if interrupt := asyncio.run(catching()):
            raise interrupt

    return call


def async_hold(scene):
    async def call():
        async with scene.backend.hold(scene.new("carol"), ttl=HOLD_TTL) as agent:
            await agent.asave(b"state")

    return _in_a_task(call)


def async_hold_on_a_stack(scene):
    async def call():
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(scene.backend.hold(scene.new("carol"), ttl=HOLD_TTL))

    return _in_a_task(call)


def async_calls(scene):
    async def call():
        await scene.backend.aio.acquire_leases([scene.new("erin")], "worker")
        await scene.backend.aio.list_records(prefix="alice")

    return _in_a_task(call)


def agents_session(scene):
    async def call():
        session = ContinuitySession(scene.new(""), scene.backend, prefix="carol:", ttl=HOLD_TTL)
        async with session:
            await session.get_items()

    return _in_a_task(call)


def adk_session(scene):
    # Here, because the import takes seconds.
    from continuity.contrib.adk import ContinuitySessionService

    async def call():
        ids = {"app_name": "app", "user_id": "u", "session_id": scene.new("")}
        async with ContinuitySessionService(scene.backend, prefix="carol:").hold(
            **ids, ttl=HOLD_TTL
        ) as held:
            await held.create_session(**ids)

    return _in_a_task(call)


def langgraph_saver(scene):
    def call():
        with SAVER.hold(thread := scene.new("carol"), ttl=HOLD_TTL):
            SAVER.get_tuple(put(on(thread), log=["line"]))

    return call


def send_and_drain(scene, handler=append, ends_as="done"):
    """Wherever the interrupt is raised, the message ends once or was never sent."""

    def call():
        try:
            send(inbox, "m", identity=identity)
            inbox.drain(identity)
        finally:
            sys.setprofile(None)
            send(inbox, "m", identity=identity)
            eventually(finish)
            assert state_of(scene.backend, identity) == (b"m" if ends_as == "done" else None)

    def finish():
        testing.take_over(identity)
        testing.make_due(identity)
        inbox.drain(identity)
        return inbox.get(identity, "m").state == ends_as

    inbox, identity = Inbox(scene.backend), scene.new("carol")
    inbox.handler("", ttl=HOLD_TTL)(handler)
    return call


def send_and_drain_an_async_handler(scene):
    async def aappend(turn):
        turn.save((await turn.aload() or b"") + turn.message.data)

    return send_and_drain(scene, aappend)


def drain_a_turn_that_is_stopped(scene):
    def stop_itself(turn):
        append(turn)
        Inbox(scene.backend).interrupt(turn.identity, grace=0)

    return send_and_drain(scene, stop_itself, "cancelled")


def drain_a_turn_that_emits(scene):
    def emit_and_append(turn):
        turn.emit("chunk")
        append(turn)

    return send_and_drain(scene, emit_and_append)


def drain_a_turn_that_is_postponed(scene):
    def postpone_once(turn):
        if not postponed:
            postponed.append(True)
            raise RetryLater(after=0)
        append(turn)

    postponed = []
    return send_and_drain(scene, postpone_once)


def cancel_a_question_by_name(scene):
    """Wherever the interrupt is raised, the asker has a reply if and only if the question ended."""

    def call():
        try:
            inbox.cancel(asked, name="question")
        finally:
            sys.setprofile(None)
            # Waits for a commit that was on its way.
            inbox.cancel(asked, name="other")
            has_ended = inbox.get(asked, "q").state == "cancelled"
            assert len(states(inbox, asker)) == 1 + has_ended
        assert has_ended

    inbox, asker, asked = Inbox(scene.backend), scene.new("erin"), scene.new("erin")
    ask = {"message_id": "q", "name": "question", "reply": True}
    inbox.handler(asker)(lambda turn: turn.send(asked, b"", **ask))
    send(inbox, "m", identity=asker)
    inbox.drain(asker)
    return call


def drain_a_turn_that_asks_and_schedules(scene):
    def ask(turn):
        append(turn)
        turn.send("asked", b"", name="question", at=FAR_AHEAD, reply=True)
        turn.schedule("asked", "digest", turn.identity, cron="@yearly")

    return send_and_drain(scene, ask)


def drain_a_tick(scene):
    """Wherever the interrupt is raised, the tick is sent and handled once."""

    def call():
        try:
            inbox.drain(identity)
        finally:
            sys.setprofile(None)
            eventually(finish)
            assert inbox.unschedule(identity, "digest")
            assert state_of(scene.backend, identity) == b"tick"

    def finish():
        testing.take_over(identity)
        inbox.drain(identity)
        return set(states(inbox, identity).values()) == {"done"}

    inbox, identity = Inbox(scene.backend), scene.new("carol")
    inbox.handler(identity, ttl=HOLD_TTL)(append)
    inbox.schedule(identity, "digest", b"tick", cron="@yearly")
    testing.advance(366 * 86_400)
    return call


def async_send(scene):
    async def call():
        await inbox.aio.send(identity := scene.new("erin"), b"", message_id="m")
        await inbox.aio.get(identity, "m", wait=0.02)

    inbox = Inbox(scene.backend)
    return _in_a_task(call)


def _with_message(call):
    def get_ready(scene):
        send(inbox := Inbox(scene.backend), "m", identity=(identity := scene.new("erin")), name="n")
        return partial(call, inbox, identity)

    return get_ready


def _with_lease(call):
    def get_ready(scene):
        grant = acquire(scene.backend, identity := scene.new("erin"))
        bind(scene.backend, identity=identity, session_id=identity)
        info = save(scene.backend, identity=identity, session=identity)
        return partial(call, scene.backend, grant, info)

    return get_ready


PLAIN_CALLS = {
    "acquire": lambda store, grant, info: store.acquire_leases([grant.identity, "erin"], "worker"),
    "renew": lambda store, grant, info: store.renew_leases([grant], lock_wait=1),
    "release": lambda store, grant, info: store.release_leases([grant]),
    "revoke": lambda store, grant, info: store.revoke_lease(grant.identity, fencing_token=1),
    "resolve": lambda store, grant, info: store.resolve_many([grant.identity]),
    "upsert": lambda store, grant, info: bind(
        store, identity=grant.identity, session_id=info.session_id, generation=1
    ),
    "delete_record": lambda store, grant, info: store.delete_continuity_record(
        grant.identity, fencing_token=1
    ),
    "delete_snapshot": lambda store, grant, info: store.delete_session_snapshot_if_current_revision(
        info.session_id, info.revision, fencing_token=1
    ),
    "load_current": lambda store, grant, info: store.load_current(grant.identity),
    "list": lambda store, grant, info: list(store.list_records(prefix=grant.identity)),
    "history": lambda store, grant, info: list(store.list_history(info.session_id)),
    "max_token": lambda store, grant, info: store.max_fencing_token(),
}
INBOX_CALLS = {
    "send": lambda inbox, identity: inbox.send(identity, b"again"),
    "get_message": lambda inbox, identity: inbox.get(identity, "m", wait=0.02),
    "cancel": lambda inbox, identity: inbox.cancel(identity, "m"),
    "send_named": lambda inbox, identity: inbox.send(identity, b"again", name="n", at=FAR_AHEAD),
    "schedule_and_unschedule": lambda inbox, identity: (
        inbox.schedule(identity, "digest", b"", cron="@yearly", tz="Europe/Berlin"),
        list(inbox.list_schedules(identity=identity)),
        inbox.unschedule(identity, "digest"),
    ),
    "list_attempts": lambda inbox, identity: inbox.list_attempts(identity, "m"),
    "pause_and_resume": lambda inbox, identity: (inbox.pause(identity, 60), inbox.resume(identity)),
}
OTHER_CALLS = {name: _with_lease(call) for name, call in PLAIN_CALLS.items()}
OTHER_CALLS |= {name: _with_message(call) for name, call in INBOX_CALLS.items()}
