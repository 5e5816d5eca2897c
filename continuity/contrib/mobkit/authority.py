"""A provider's holder names, and the fencing tokens that were granted to it."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from continuity.concurrency import awaiting
from continuity.concurrency.per_process import PerProcess
from continuity.errors import ContinuityError, StaleFencingToken
from continuity.holding.facade import Facade
from continuity.holding.options import unique_holder
from continuity.protocol.calls import backend_of
from continuity.protocol.operations import CheckToken
from continuity.types import Busy, FencedRecord, LeaseGrant


class Authority(PerProcess):
    """A forked child is another holder, so it inherits no name and no token."""

    def __init__(self, backend: Facade) -> None:
        self._backend = backend
        super().__init__()

    def _start_afresh(self) -> None:
        self._holders: dict[str, str] = {}
        self._granted: dict[str, int] = {}
        self._reported: dict[str, int] = {}

    def holder_for(self, runtime_instance: str) -> str:
        """A unique holder name: replicas often share a name, and a holder may replace itself."""
        label = "".join(each if each.isprintable() else "?" for each in runtime_instance)
        return self._holders.setdefault(runtime_instance, unique_holder(label))

    def token_for(self, identity: str) -> int | None:
        return self._granted.get(identity)

    def note_acquired(self, results: Iterable[LeaseGrant | Busy]) -> None:
        for result in results:
            if isinstance(result, LeaseGrant):
                _keep_highest(self._granted, result.identity, result.fencing_token)

    def note_reported(self, record: FencedRecord) -> None:
        _keep_highest(self._reported, record.identity, record.fence)

    async def refuse_if_borrowed(self, identity: str, token: int) -> None:
        """Refuses a token that MobKit only read as a record's fence. The store would admit it."""
        own = self.token_for(identity)
        if token != self._reported.get(identity) or (own is not None and token <= own):
            return
        if own is not None:
            await self._record_refusal(identity, own)
        if own is not None or await self._is_held(identity):
            raise StaleFencingToken(
                f"Token {token} of {identity!r} was not granted to this runtime.",
                identity=identity,
                presented=own or 0,
                current=token,
            )

    async def _record_refusal(self, identity: str, own: int) -> None:
        backend = backend_of(self._backend).pinned()
        with suppress(ContinuityError):
            check = partial(backend.run, CheckToken(identity, own, for_write=True))
            await awaiting.run(backend.threads.calls, check)

    async def _is_held(self, identity: str) -> bool:
        leases = await self._backend.aio.list_leases(prefix=identity, live=True)
        return any(lease.identity == identity for lease in leases)


def _keep_highest(tokens: dict[str, int], identity: str, token: int) -> None:
    """Replies can arrive out of order."""
    tokens[identity] = max(token, tokens.get(identity, token))
