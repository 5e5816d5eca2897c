"""A turn's outbox: the operations that its commit applies."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from continuity.protocol import codec, validation
from continuity.protocol.access import Access, Level
from continuity.protocol.arguments import Rule
from continuity.protocol.messages import Cancel, CancelNamed, Send
from continuity.protocol.schedules import SetSchedule, Unschedule

Outgoing = Send | Cancel | CancelNamed | SetSchedule | Unschedule

# Steps' journals store these names, so they cannot change.
_KINDS: dict[str, type[Outgoing]] = {
    "send": Send,
    "cancel": Cancel,
    "cancel_named": CancelNamed,
    "schedule": SetSchedule,
    "unschedule": Unschedule,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def dump(outgoing: Outgoing) -> dict[str, Any]:
    kind: type = type(outgoing)
    return {"kind": _NAMES[kind], **codec.dump_fields(codec.fields_of(kind), outgoing)}


def read(given: object, name: str) -> Outgoing:
    for kind_name, kind in _KINDS.items():
        if isinstance(given, dict) and given.get("kind") == kind_name:
            outgoing: Outgoing = codec.read(kind, given, name)
            return outgoing
    raise validation.invalid(name, "must be an operation of a known kind")


Outbox = Annotated[
    Sequence[Outgoing],
    Rule(partial(validation.list_of, read), dump=lambda outbox: list(map(dump, outbox))),
]


def data_sizes(outbox: Sequence[Outgoing]) -> list[int]:
    return [len(each.data) for each in outbox if isinstance(each, Send | SetSchedule)]


def authorise(outbox: Sequence[Outgoing], access: Access) -> None:
    for each in outbox:
        each.authorise(access)
        if isinstance(each, Send) and each.reply:
            access.require_for_message(Level.READ, each.identity, access.user)
