"""Reads a commit: one line of JSON, and then the bytes whose sizes it gives, in its order."""

import io

from rest_framework.request import Request

from continuity.api import reading
from continuity.api.inbox_inputs import as_object
from continuity.api.parsers import InboxJSONParser
from continuity.conf import config
from continuity.protocol import tracing, validation
from continuity.protocol.messages import STEP_DIGEST_LENGTH, Cancel, CommitTurn, Send
from continuity.protocol.operations import Save
from continuity.types import Position


def read(request: Request, identity: str, message_id: str) -> CommitTurn:
    def take(size: object, field: str = "size") -> bytes:
        if len(data := body.read(wanted := validation.number(size, field))) != wanted:
            raise validation.invalid(field, "is more than the body has left")
        return data

    def save(value: object) -> Save:
        given = as_object(value, "save")
        at = Position(
            identity,
            validation.key(given.get("session_id"), "session_id"),
            validation.number(given.get("generation"), "generation"),
            validation.number(given.get("checkpoint_version"), "checkpoint_version"),
        )
        data, revision = take(given.get("size")), validation.revision(given.get("revision"))
        is_change = validation.boolean(given.get("is_change", False), "is_change")
        keep_history = validation.boolean(given.get("keep_history", True), "keep_history")
        return Save(at, data, token, revision, is_change, keep_history)

    def outgoing(value: object, field: str) -> Send | Cancel:
        given = as_object(value, field)
        target, key = (validation.key(given.get(name), name) for name in ("identity", "message_id"))
        if "size" not in given:
            return Cancel(target, key)
        delay_ms = validation.number(
            given.get("delay_ms", 0), "delay_ms", 0, validation.MAX_DELAY_MS
        )
        trace = tracing.valid(given.get("trace"))
        return Send(target, key, take(given["size"]), delay_ms, trace=trace)

    parser, limits = InboxJSONParser(), config()
    largest = limits.max_snapshot_bytes + limits.max_message_bytes + limits.largest_outbox
    limit = largest + parser.largest_body
    body = io.BytesIO(
        reading.body(request, lambda size: validation.size_of("A commit", size, limit))
    )
    head = as_object(parser.parse_bytes(body.readline(parser.largest_body + 1)), "body")
    token = validation.token(head.get("fencing_token"))
    result = None if head.get("result_size") is None else take(head["result_size"], "result_size")
    saved = None if head.get("save") is None else save(head["save"])
    outbox = validation.list_of(outgoing, head.get("outbox", []), "outbox")
    handed, reached = validation.calls(head.get("handed", []), "handed"), None
    if head.get("reached_size") is not None:
        digests = take(head["reached_size"], "reached_size").decode("latin-1")
        starts = range(0, len(digests), STEP_DIGEST_LENGTH)
        reached = [digests[start : start + STEP_DIGEST_LENGTH] for start in starts]
    if body.read(1):
        raise validation.invalid("body", "has more bytes than its first line accounts for")
    return CommitTurn(identity, message_id, token, saved, outbox, result, handed, reached)
