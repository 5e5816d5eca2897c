"""ADK's session service, on a store or a client."""

import copy
import threading
import time
from dataclasses import replace
from functools import partial
from typing import Any, Self
from uuid import uuid4

from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event
from google.adk.sessions import BaseSessionService, Session, State
from google.adk.sessions.base_session_service import GetSessionConfig, ListSessionsResponse

from continuity.contrib import naming
from continuity.contrib.adk import sessions
from continuity.contrib.adk.document import StoredSession, as_json
from continuity.contrib.adk.holds import SessionHold
from continuity.contrib.adk.names import Names
from continuity.contrib.adk.shared import SharedStates
from continuity.contrib.adk.shared_document import Deltas, SharedState, StateValues
from continuity.contrib.held_snapshot import HeldSnapshot
from continuity.contrib.loop_locks import LoopLocks
from continuity.contrib.turns import turn_on
from continuity.holding.facade import Facade, checked_facade
from continuity.holding.options import HoldOptions
from continuity.protocol import validation
from continuity.protocol.aio import AsyncCalls
from continuity.protocol.calls import backend_of
from continuity.types import Duration

NO_EVENTS = GetSessionConfig(num_recent_events=0)


class ContinuitySessionService(BaseSessionService):
    """Runners, threads and tasks may share a service. Use hold() to be a session's only writer."""

    fencing_token: int
    lost: threading.Event
    """Only the service that a hold yields has `fencing_token` and `lost`."""

    def __init__(self, backend: Facade, *, prefix: str = "adk:", wait: Duration = 30) -> None:
        self._names = Names(validation.key(prefix, "prefix"))
        options = partial(HoldOptions.checked, holder=None, ttl=None, wait=wait)
        options(prefix)
        self._sessions = sessions.Sessions(
            backend_of(checked_facade(backend)), options, SharedStates()
        )
        self._appending = LoopLocks()

    def identity(self, *, app_name: str, user_id: str, session_id: str) -> str:
        """The session's identity, for sending it a message."""
        return self._names.of_session(app_name, user_id, session_id)

    def hold(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        holder: str | None = None,
        ttl: Duration | None = None,
        wait: Duration = 0,
        max_duration: Duration | None = None,
    ) -> SessionHold[Self]:
        """Makes an `async with` block the session's only writer."""
        identity = self._names.of_session(app_name, user_id, session_id)
        options = HoldOptions.checked(identity, holder, ttl, wait, max_duration)
        return SessionHold(self._sessions.backend, options, self._with_hold)

    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> Session:
        def create(stored: StoredSession | None) -> tuple[StoredSession, Deltas]:
            if stored:
                raise AlreadyExistsError(f"Session with id {new.id} already exists.")
            stored = StoredSession(app_name, user_id, new.id, time.time())
            return stored, self._apply(stored, given)

        chosen = naming.text_of(session_id or "", "session_id").strip() or str(uuid4())
        kept = {key: value for key, value in (state or {}).items() if not _is_temporary(key)}
        new = Session(app_name=app_name, user_id=user_id, id=chosen, state=kept)
        given = as_json(new, "state")["state"]
        stored = await self._sessions.change(self._identity_of(new), create)
        assert stored
        return await self._as_session(stored, None, {})

    async def get_session(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        config: GetSessionConfig | None = None,
    ) -> Session | None:
        stored = await self._stored(app_name, user_id, session_id)
        return await self._as_session(stored, config, {}) if stored else None

    async def list_sessions(
        self, *, app_name: str, user_id: str | None = None
    ) -> ListSessionsResponse:
        names, found = self._names, []
        prefix = names.of_app(app_name) if user_id is None else names.of_user(app_name, user_id)
        shared: dict[str, SharedState] = {}
        for record in await AsyncCalls(self._sessions.backend).list_records(prefix=prefix):
            if names.is_session(record.identity) and (
                stored := await self._sessions.read(record.identity)
            ):
                found.append(await self._as_session(stored, NO_EVENTS, shared))
        found.sort(key=lambda each: (each.last_update_time, each.user_id, each.id))
        return ListSessionsResponse(sessions=found)

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        if await self._stored(app_name, user_id, session_id):
            identity = self._names.of_session(app_name, user_id, session_id)
            await self._sessions.change(identity, sessions.delete)

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        identity = self._names.of_user(app_name, user_id)
        shared = await self._sessions.shared.read(self._sessions.backend, identity)
        return shared.state | copy.deepcopy(self._sessions.uncommitted(identity))

    async def append_event(self, session: Session, event: Event) -> Event:
        return (await self.append_events(session, [event]))[0]

    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        """Stores all the events or none. An event that is already stored is skipped."""

        def append(stored: StoredSession | None) -> tuple[StoredSession, Deltas]:
            if stored is None:
                raise SessionNotFoundError(f"Session {session.id} not found.")
            was_current, delta = stored.is_unchanged_since(session), StateValues()
            added.clear()
            for event, as_stored in complete:
                if stored.has(as_stored):
                    continue
                if not was_current:
                    raise StaleSessionError(
                        f"Session {session.id} has changed since this copy of it was read. "
                        "Get the session again."
                    )
                added.append(event)
                stored.add(as_stored)
                delta |= as_stored.get("actions", {}).get("state_delta", {})
            return stored, self._apply(stored, delta)

        added: list[Event] = []
        if not (complete := [(each, _to_store(each)) for each in events if not each.partial]):
            return list(events)
        # Tasks may share a Session object, which is outdated from an append's write to its return.
        async with self._appending.of(id(session)):
            stored = await self._sessions.change(self._identity_of(session), append)
            assert stored
            for event in added:
                await super().append_event(session, event)
                session.last_update_time = stored.last_update_time
        return list(events)

    async def _stored(self, app_name: str, user_id: str, session_id: str) -> StoredSession | None:
        if not naming.text_of(session_id or "", "session_id").strip():
            return None
        return await self._sessions.read(self._names.of_session(app_name, user_id, session_id))

    def _identity_of(self, session: Session) -> str:
        return self._names.of_session(session.app_name, session.user_id, session.id)

    def _scopes(self, stored: StoredSession) -> dict[str, str]:
        """The identities of the states that a session shares, by the prefix of their keys."""
        return {
            State.APP_PREFIX: self._names.of_app(stored.app_name),
            State.USER_PREFIX: self._names.of_user(stored.app_name, stored.user_id),
        }

    def _apply(self, stored: StoredSession, delta: dict[str, Any]) -> Deltas:
        """Sets the session's own keys, and returns the keys that belong to a shared state."""
        deltas: Deltas = {}
        scopes = self._scopes(stored)
        for key, value in delta.items():
            if scope := next((each for each in scopes if key.startswith(each)), None):
                deltas.setdefault(scopes[scope], {})[key.removeprefix(scope)] = value
            else:
                stored.state[key] = value
        return deltas

    async def _as_session(
        self, stored: StoredSession, config: GetSessionConfig | None, read: dict[str, SharedState]
    ) -> Session:
        """`read` caches the shared states, so that a list of sessions reads each only once."""
        merged: dict[str, Any] = {}
        for scope, identity in self._scopes(stored).items():
            if identity not in read:
                read[identity] = await self._sessions.shared.read(self._sessions.backend, identity)
            shared = read[identity].copy()
            for update in (each for each in stored.updates if each.identity == identity):
                shared.apply(update)
            state = shared.state | self._sessions.uncommitted(identity)
            merged |= {scope + key: value for key, value in state.items()}
        return stored.as_session(merged, config)

    def _with_hold(self, held: HeldSnapshot) -> Self:
        copied = copy.copy(self)
        backend = held.lease.backend
        turn = turn_on(backend, held.lease.identity)
        copied._sessions = replace(self._sessions, backend=backend, carried=held, carried_turn=turn)
        copied.fencing_token, copied.lost = held.lease.fencing_token, held.lease.lost
        return copied


def _is_temporary(key: str) -> bool:
    return key.startswith(State.TEMP_PREFIX)


def _to_store(event: Event) -> dict[str, Any]:
    delta = event.actions.state_delta
    kept = {key: value for key, value in delta.items() if not _is_temporary(key)}
    actions = event.actions.model_copy(update={"state_delta": kept})
    return as_json(event.model_copy(update={"actions": actions}), "event")
