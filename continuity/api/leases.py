"""The replies that have a result for each identity of a batch."""

from typing import Any

from continuity.api.endpoints import EndpointView, serves
from continuity.api.rendering import as_json
from continuity.protocol.operations import Acquire, Renew, Resolve
from continuity.types import Record, Snapshot

SKIPPED, LOST = {"status": "skipped"}, {"status": "lost"}


@serves(Acquire)
def acquire(view: EndpointView) -> dict[str, Any]:
    asked = Acquire(**view.read_arguments())
    results = {key: _entry(each) for key, each in view.backend.run(asked).items()}
    return dict.fromkeys(asked.identities, SKIPPED) | results


@serves(Renew)
def renew(view: EndpointView) -> dict[str, Any]:
    asked = Renew(**view.read_arguments())
    results = {key: _entry(each) if each else LOST for key, each in view.backend.run(asked).items()}
    return dict.fromkeys(asked.tokens, SKIPPED) | results


@serves(Resolve)
def resolve(view: EndpointView) -> dict[str, Any]:
    return {
        identity: {"state": "ready", "record": as_json(record, Record)}
        if record
        else {"state": "uninitialized"}
        for identity, record in view.backend.run(Resolve(**view.read_arguments())).items()
    }


def _entry(result: object) -> dict[str, Any]:
    entry = dict(vars(result))
    del entry["identity"]
    # A null would read as "there is no snapshot", which the grant does not know.
    if snapshot := entry.pop("snapshot", None):
        entry["snapshot"] = as_json(snapshot, Snapshot)
    return entry
