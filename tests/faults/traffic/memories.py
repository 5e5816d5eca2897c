"""What agents keep around their text: much the same in every version, and small or large."""

import random
from functools import cache

from continuity.store.storage import bases

# Too large for a checkpoint's row in LangGraph.
SMALL = " and all that it remembers" * 100
# Large enough to be stored and uploaded as a delta.
LARGE = random.Random(0).randbytes(bases.SMALLEST // 2 + 4000).hex()


@cache
def memory_of(identity):
    """Large if its name ends in an odd digit, and small otherwise."""
    return LARGE if identity[-1] in "13579" else SMALL


def around(text, identity):
    memory = memory_of(identity)
    return memory[: len(memory) // 2] + text + memory[len(memory) // 2 :]


def text_within(stored, identity):
    """If the memory is damaged, the checker gets it too, and finds that nobody wrote that."""
    memory = memory_of(identity)
    return stored.removeprefix(memory[: len(memory) // 2]).removesuffix(memory[len(memory) // 2 :])
