"""An async view that streams an agent's state as server-sent events. Serve it under ASGI.

path("agents/<identity>/changes/", event_stream.changes)
"""

import json
from collections.abc import AsyncIterator

from asgiref.sync import sync_to_async
from django.core.exceptions import BadRequest, PermissionDenied
from django.db import connections, transaction
from django.http import HttpRequest, StreamingHttpResponse

from continuity.errors import InvalidRequest
from continuity.store import ContinuityStore
from continuity.types import Snapshot

# Less than a proxy's usual idle timeout. The browser then reconnects, and is checked again.
STREAM_SECONDS = 50

store = ContinuityStore()


@transaction.non_atomic_requests
async def changes(request: HttpRequest, identity: str) -> StreamingHttpResponse:
    user = await request.auser()
    if not await user.ahas_perm("continuity.view_snapshot_content"):
        raise PermissionDenied
    # Otherwise each open stream would keep the connection on which its user was looked up.
    await sync_to_async(connections.close_all)()
    try:
        states = store.aio.watch(identity, timeout=STREAM_SECONDS)
    except InvalidRequest as error:
        raise BadRequest(error) from error
    return StreamingHttpResponse(
        events(states),
        content_type="text/event-stream",
        headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"},
    )


async def events(states: AsyncIterator[Snapshot | None]) -> AsyncIterator[str]:
    async for state in states:
        shown = state and {
            "version": state.checkpoint_version,
            "text": state.data.decode(errors="replace"),
        }
        # JSON has no raw line break, so no state can end its event and forge another.
        yield f"retry: 500\ndata: {json.dumps(shown)}\n\n"
