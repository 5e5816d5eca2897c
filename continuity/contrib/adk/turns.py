"""Runs an agent for an inbox's message. The run's events commit with the turn."""

from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.adk.errors import StaleSessionError
from google.adk.events import Event
from google.adk.runners import Runner
from google.genai.types import Content

from continuity.concurrency.context import bound
from continuity.concurrency.latch import Latch
from continuity.contrib.adk import turn_draft
from continuity.contrib.adk.answers import without_late_answers
from continuity.contrib.adk.document import StoredSession, as_event
from continuity.contrib.adk.holds import key_of
from continuity.contrib.adk.internals import is_from_a_schema, unwrapped
from continuity.contrib.adk.plugins import Recorder
from continuity.contrib.adk.service import ContinuitySessionService
from continuity.contrib.adk.sessions import RunDraft, drafts
from continuity.contrib.adk.shared_document import Deltas
from continuity.contrib.adk.streaming import EventForwarder, OnStream
from continuity.contrib.stops import DeferredStop, keeping_input
from continuity.contrib.turns import (
    checked_turn,
    ignore_abandoned_steps,
    is_in_a_step,
    journals_from,
    turn_on,
    unique_message_id,
)
from continuity.contrib.verdicts import raise_verdict_in
from continuity.errors import InvalidRequest
from continuity.inbox import Turn
from continuity.protocol import validation


async def run_turn(
    runner: Runner,
    turn: Turn,
    new_message: Content,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    on_stream: OnStream | None = None,
    **options: Any,
) -> list[Event]:
    """As runner.run_async() on the turn's session. Returns the complete events that it yields."""
    if on_stream is not None:
        if not callable(on_stream):
            raise validation.invalid("on_stream", "must be a function that takes an event")
        options["run_config"] = _streaming(options.get("run_config") or RunConfig())
    run = partial(_run_on_draft, runner, turn, new_message, user_id, session_id, on_stream, options)
    return await keeping_input(checked_turn(turn), run)


def _streaming(config: RunConfig) -> RunConfig:
    if "streaming_mode" in config.model_fields_set:
        return config
    return config.model_copy(update={"streaming_mode": StreamingMode.SSE})


async def _run_on_draft(
    runner: Runner,
    turn: Turn,
    new_message: Content,
    user_id: str | None,
    session_id: str | None,
    on_stream: OnStream | None,
    options: dict[str, Any],
    has_input: Latch,
) -> list[Event]:
    identity, service = turn.identity, _checked_service(runner, turn)
    sessions = service._sessions
    own = turn_draft.of(turn, sessions.backend, sessions.shared)
    stored = await sessions.read(identity)
    ids = _checked_ids(runner, service, turn, stored, user_id, session_id)
    version = stored and stored.last_update_time
    span = stored.messages.get(unique_message_id(turn.message)) if stored else None
    if stored and span and not own.has_run:
        # Release 0.2.0 stored the message's first run, in an attempt that did not commit.
        await sessions.shared.apply_pending(sessions.backend, stored.updates)
        # That release kept no list of the tools' steps, so they would look abandoned.
        ignore_abandoned_steps(turn)
        events = [as_event(e) for e in stored.events[slice(*span)] if e["author"] != "user"]
        if not (events and events[-1].error_code):
            own.has_run = True
            return events
        if span[1] == len(stored.events):
            # Resume from before the model's error, with the message that is already stored.
            stored.events = [each for each in stored.events if each["id"] != events[-1].id]
            options["invocation_id"] = events[-1].invocation_id
    elif new_message is not None:
        if (checked := without_late_answers(new_message, stored)) is None:
            return []
        new_message = checked

    def keep(current: StoredSession | None) -> tuple[StoredSession | None, Deltas]:
        if (current and current.last_update_time) != version:
            raise StaleSessionError(
                f"Another task of the turn changed {identity!r} during this run. "
                "Await one run_turn() after the other."
            )
        own.has_deleted |= draft.has_deleted
        return draft.stored, draft.deltas

    draft, recorder = RunDraft(stored), Recorder(turn, runner, has_input)
    # After a stop the handler may still commit, so the session keeps what has happened. ADK itself
    # gives a result to each tool call that it cancels.
    stop = DeferredStop(turn)
    try:
        try:
            with bound(drafts, {**drafts.get(), key_of(sessions.backend, identity): draft}):
                if stored is None:
                    await service.create_session(app_name=runner.app_name, **ids)
                with stop.deferred():
                    events = await _run(
                        turn, recorder, on_stream, new_message=new_message, **ids, **options
                    )
        finally:
            draft.is_closed = True
        saves = own.saves
        with stop.deferred():
            await sessions.change(identity, keep)
        if stop.cancellation and own.saves == saves:
            await sessions.change(identity, keep)
    except BaseException:
        # The handler may catch this. So drop the tools' sends, and let their steps be replayed.
        recorder.journal.undo()
        raise
    own.has_run = True
    if stop.cancellation:
        raise stop.cancellation
    return events


async def _run(
    turn: Turn, recorder: Recorder, on_stream: OnStream | None, **options: Any
) -> list[Event]:
    events, forwarder = [], on_stream and EventForwarder(on_stream)
    with journals_from(turn, recorder.current_journal):
        try:
            async with aclosing(recorder.runner.run_async(**options)) as run:
                async for event in run:
                    if forwarder:
                        await forwarder.forward(event)
                    if not event.partial:
                        events.append(event)
        except Exception as raised:
            recorder.check()
            raise_verdict_in(raised)
            if is_from_a_schema(error := unwrapped(raised)):
                await recorder.replies.forget_rejected()
            raise error from error.__cause__
        recorder.check()
        await recorder.replies.finish()
    return events


def _checked_service(runner: Runner, turn: Turn) -> ContinuitySessionService:
    if not isinstance(service := runner.session_service, ContinuitySessionService):
        raise validation.invalid("runner", "must have a ContinuitySessionService")
    if turn_on(service._sessions.backend, turn.identity) is not turn:
        raise validation.invalid("runner", "must have a service on the inbox's database or client")
    if is_in_a_step(turn):
        raise InvalidRequest(
            "run_turn() cannot be called in a step's call or in another run. It makes its own "
            "steps, so call it in the handler."
        )
    return service


def _checked_ids(
    runner: Runner,
    service: ContinuitySessionService,
    turn: Turn,
    stored: StoredSession | None,
    user_id: str | None,
    session_id: str | None,
) -> dict[str, Any]:
    known = (stored.user_id, stored.id) if stored else service._names.ids_in(turn.identity)
    user_id, session_id = known[0] if user_id is None else user_id, session_id or known[1]
    ids: dict[str, Any] = {"user_id": user_id, "session_id": session_id}
    if None in ids.values() or service.identity(app_name=runner.app_name, **ids) != turn.identity:
        raise validation.invalid(
            "session_id", f"and user_id must be those of {turn.identity!r}, in the runner's app"
        )
    return ids
