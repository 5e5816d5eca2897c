"""What the benchmarks save: one long conversation, from a transcript or made up."""

import argparse
import random
from itertools import accumulate
from pathlib import Path

from examples.takeover.transcript import Message, TranscriptError, read_all

FORMAT = 'A UTF-8 file with one {"messages": [...]} on each line.'
VOCABULARY = 2000
GENERATED_MESSAGES = 1500


def from_transcript(path: str) -> list[Message]:
    """The first system message, and then every conversation's other messages. For argparse."""
    try:
        first, *others = (each for talk in read_all(Path(path)) for each in talk.messages)
    except TranscriptError as error:
        raise argparse.ArgumentTypeError(error) from None
    return [first, *(each for each in others if each.get("role") != "system")]


def generated() -> list[Message]:
    """Made-up words, a few of them common and most of them rare, as in a real language."""
    chance = random.Random(0)
    words = [
        "".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(2, 9)))
        for _ in range(VOCABULARY)
    ]
    zipf = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def message(role: str) -> Message:
        said = chance.choices(words, cum_weights=zipf, k=chance.randint(5, 120))
        return {"role": role, "content": " ".join(said)}

    return [message("assistant" if n % 2 else "user") for n in range(GENERATED_MESSAGES)]
