"""What handlers emit, and the short labels by which the log knows it."""

import hashlib

from continuity.protocol.streams import MAX_PIECE_BYTES

# By weight. The largest is stored in more than one part.
SIZES = {8: 80, 3000: 19, MAX_PIECE_BYTES + 1: 1}


def new(chance):
    """Random bytes, so no two chunks are equal."""
    return chance.randbytes(chance.choices(list(SIZES), SIZES.values())[0])


def label(data):
    return hashlib.sha256(data).hexdigest()[:16]


def as_logged(read):
    """Each chunk's kind, with the label of its data or, at the end, the message's state."""
    return [[each.kind, label(each.data) if each.kind == "data" else each.state] for each in read]
