"""The routes that carry a snapshot's bytes as their body."""

from dataclasses import dataclass, field
from urllib.parse import quote

from django.http import HttpResponse

from continuity.api import reading
from continuity.api.endpoints import EndpointView, serves
from continuity.api.rendering import as_json, instant
from continuity.errors import NotFound
from continuity.protocol.access import Level
from continuity.protocol.arguments import Revision
from continuity.protocol.operations import Load, LoadCurrent, Save
from continuity.protocol.wire import header_for
from continuity.types import Snapshot, SnapshotInfo


@dataclass(frozen=True)
class DeltaArguments(Save):
    """Save the result of applying the body, a delta, to the stored snapshot."""

    revision: Revision = field()


@serves(Save)
@serves(DeltaArguments, Save.delta_route)
def save(view: EndpointView) -> SnapshotInfo:
    given = view.read_arguments()
    # The backend would refuse too, but only after the body has been read.
    view.backend.access.require(Level.WRITE, [given["at"].identity])
    data = reading.body(view.request, "A snapshot", view.backend.max_snapshot_bytes)
    is_delta = view.endpoint.route is Save.delta_route
    return view.backend.run(Save(**given, data=data, is_delta=is_delta))


@serves(Load, result=Snapshot)
@serves(Load, Load.entry_route, Snapshot)
def load(view: EndpointView) -> HttpResponse:
    asked = Load(**view.read_arguments())
    if (snapshot := view.backend.run(asked)) is None:
        missing = "snapshot" if asked.entry is None else f"entry {asked.entry}"
        detail = f"Session {asked.session_id!r} has no {missing}."
        raise NotFound(detail, session_id=asked.session_id)
    return _as_response(snapshot)


@serves(LoadCurrent, result=Snapshot)
def load_current(view: EndpointView) -> HttpResponse:
    asked = LoadCurrent(**view.read_arguments())
    if (snapshot := view.backend.run(asked)) is None:
        raise NotFound(f"{asked.identity!r} has no current snapshot.", identity=asked.identity)
    return _as_response(snapshot)


def _as_response(snapshot: Snapshot) -> HttpResponse:
    info = as_json(snapshot, SnapshotInfo) | {"saved_at": instant(snapshot.saved_at)}
    headers = {header_for(name): quote(str(value), safe=":") for name, value in info.items()}
    headers |= {"Content-Length": str(snapshot.size), "X-Content-Type-Options": "nosniff"}
    return HttpResponse(snapshot.data, "application/octet-stream", headers=headers)
