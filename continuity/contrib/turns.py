from continuity.inbox import Turn
from continuity.protocol import validation


def checked_turn(turn: object) -> Turn:
    if not isinstance(turn, Turn):
        raise validation.invalid("turn", "must be what an inbox's handler is given")
    return turn


def message_mark(turn: Turn) -> str:
    """The same in every attempt at a message, and new when its id is used again."""
    return f"{turn.message.message_id} {round(turn.message.sent_at.timestamp() * 1000)}"
