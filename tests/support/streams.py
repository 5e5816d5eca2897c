"""Reads and writes streams. The functions default to message "m" of identity "a"."""

import asyncio
from contextlib import contextmanager
from itertools import islice

from continuity.models import MessagePart
from continuity.protocol import frames
from continuity.protocol.calls import backend_of
from continuity.protocol.streams import Append, AppendToStreams
from continuity.protocol.turns import Piece
from tests.support.concurrency import LONGEST_WAIT, in_background
from tests.support.inbox import working


def seen(chunks):
    """Each chunk's data, or "reset", or the state at the end."""
    return [each.data if each.kind == "data" else each.state or each.kind for each in chunks]


def stored(inbox, message_id="m", identity="a", after=None):
    """What a reader gets without waiting."""
    return seen(inbox.stream(identity, message_id, after, timeout=0))


def follow(inbox, message_id="m", identity="a", after=None):
    return inbox.stream(identity, message_id, after, timeout=LONGEST_WAIT)


def next_of(reader, count=1):
    return seen(islice(reader, count))


def through_aio(inbox, *key, **options):
    """inbox.aio.stream() as a plain iterator."""
    chunks = inbox.aio.stream(*key, **options)

    async def next_chunk():
        return await anext(chunks, None)

    with asyncio.Runner() as runner:
        while chunk := runner.run(next_chunk()):
            yield chunk


def piece(*chunks, offset=0):
    return Piece(offset, b"".join(map(frames.frame, chunks)))


def append_piece(backend, piece, token=1, message_id="m", identity="a"):
    """As the worker that has claimed the message. Returns the store's answer."""
    asked = AppendToStreams([Append(identity, message_id, token, piece)])
    return backend_of(backend).run(asked)[0]


def stream_parts():
    return MessagePart.objects.filter(slot__startswith="stream:").order_by("slot")


@contextmanager
def running(inbox, runner):
    """Runs the messages that have been sent in another thread, with "run" or with "drain"."""
    with working(inbox) if runner == "run" else in_background(inbox.drain):
        yield
