"""Makes calls on the store or a client, and logs each in the terms of states.py."""

import hashlib
from contextlib import nullcontext

from continuity.client import ContinuityClient
from continuity.errors import ChangeMismatch
from continuity.types import Record
from tests.faults.judging.states import Binding, Saved
from tests.faults.traffic.outcomes import Declined, Logged

TTL = 0.25


class Caller:
    def __init__(self, backend, log):
        self.backend, self.name = backend, log.worker
        self._log, self._requests = log, 0
        if isinstance(backend, ContinuityClient):
            self._count_requests(backend._connections)

    def acquire(self, identity):
        def call():
            grant = self.backend.acquire_leases([identity], self.name, ttl=TTL)[identity]
            return _unless_declined(grant, "held").fencing_token

        return self._logged("acquire", identity, call, ttl=TTL)

    def renew(self, identity, token):
        def call():
            _unless_declined(self.backend.renew_leases(_grants(identity, token))[identity], "lost")

        return self._logged("renew", identity, call, token=token)

    def release(self, identity, token):
        def call():
            self.backend.release_leases(_grants(identity, token))

        return self._logged("release", identity, call, token=token)

    def acquire_many(self, identities):
        return self._logged_batch(
            "acquire",
            {identity: {"ttl": TTL} for identity in identities},
            lambda: self.backend.acquire_leases(identities, self.name, ttl=TTL),
            lambda grant: _unless_declined(grant, "held").fencing_token,
        )

    def renew_many(self, tokens):
        return self._with_tokens(
            "renew",
            tokens,
            self.backend.renew_leases,
            lambda grant: _unless_declined(grant, "lost").fencing_token,
        )

    def release_many(self, tokens):
        return self._with_tokens("release", tokens, self.backend.release_leases, lambda _: None)

    def revoke(self, identity, token):
        def call():
            _unless_declined(self.backend.revoke_lease(identity, fencing_token=token), "false")

        return self._logged("revoke", identity, call, token=token)

    def resolve(self, identity):
        def call():
            return _binding(self.backend.resolve_many([identity])[identity])

        return self._logged("resolve", identity, call)

    def load(self, identity, session):
        def call():
            snapshot = self.backend.load_session_snapshot(session)
            return snapshot and _saved(snapshot)._replace(revision=_revision(snapshot.data))

        return self._logged("load", identity, call, session=session)

    def list(self, identity):
        def call():
            return [_saved(info) for info in self.backend.list_snapshots(identity=identity)]

        return self._logged("list", identity, call)

    def upsert(self, identity, token, record):
        def call():
            given = Record(identity, *record)
            return _binding(self.backend.upsert_continuity_record(given, fencing_token=token))

        return self._logged("upsert", identity, call, token=token, record=record)

    def save(self, identity, token, at, data, *, joined=False):
        def call():
            with self.backend.fenced(identity, fencing_token=token) if joined else nullcontext():
                self.backend.save_session_snapshot(
                    identity,
                    at.session,
                    data,
                    generation=at.generation,
                    checkpoint_version=at.version,
                    fencing_token=token,
                )

        saved = Saved(at.session, at.generation, at.version, token, _revision(data))
        return self._logged("save", identity, call, size=len(data), **saved._asdict())

    def delete_snapshot(self, identity, token, session, revision):
        def call():
            delete = self.backend.delete_session_snapshot_if_current_revision
            _unless_declined(delete(session, revision, fencing_token=token), "false")

        args = {"token": token, "session": session, "revision": revision}
        return self._logged("delete_snapshot", identity, call, **args)

    def delete_record(self, identity, token):
        def call():
            self.backend.delete_continuity_record(identity, fencing_token=token)

        return self._logged("delete_record", identity, call, token=token)

    def read_everything(self, identity):
        listing = self.list(identity)
        loads = [self.load(identity, each.session) for each in listing.result or ()]
        return [self.resolve(identity), listing, *loads]

    def _logged(self, name, identity, call, **args):
        self._requests = 0
        with Logged(self._log, name, identity, **args) as logged:
            try:
                logged.result = call()
            finally:
                logged.notes["attempts"] = max(1, self._requests)
        return logged.call

    def _logged_batch(self, name, args, call, meaning):
        """A call for each identity. `meaning` makes its result from its part of the reply."""
        parts = {each: Logged(self._log, name, each, **args[each]) for each in args}
        try:
            reply, error = call(), None
        except BaseException as raised:
            reply, error = None, raised
        for number, (identity, part) in enumerate(parts.items()):
            part.notes["rides_along"] = number > 0
            with part:
                if error:
                    raise error
                part.result = meaning(reply and reply[identity])
        return {identity: part.call for identity, part in parts.items()}

    def _with_tokens(self, name, tokens, call, meaning):
        grants = [grant for each in tokens.items() for grant in _grants(*each)]
        args = {identity: {"token": token} for identity, token in tokens.items()}
        return self._logged_batch(name, args, lambda: call(grants), meaning)

    def _count_requests(self, connections):
        send = connections.request

        def counted(*args):
            self._requests += 1
            response = send(*args)
            # A delta that was refused for its base cannot take effect later.
            if response.status == 409 and ChangeMismatch.code.encode() in response.data:
                self._requests -= 1
            return response

        connections.request = counted


def _unless_declined(result, word):
    if not result:
        raise Declined(word)
    return result


def _grants(identity, token):
    return [{"identity": identity, "fencing_token": token}]


def _revision(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _binding(record):
    return record and Binding(
        record.agent_runtime_id, record.session_id, record.generation, record.checkpoint_version
    )


def _saved(info):
    return Saved(
        info.session_id, info.generation, info.checkpoint_version, info.fencing_token, info.revision
    )
