"""Worker A freezes in mid-conversation, worker B takes over, and A wakes up to be refused."""

import argparse
import sys
from contextlib import ExitStack, closing
from io import TextIOWrapper
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar, cast

from django.core.management import call_command

from examples.takeover.remote import Worker
from examples.takeover.transcript import Message, TranscriptError, read_first
from examples.takeover.worker import (
    IDENTITY,
    TTL,
    Holding,
    Refused,
    Saved,
    set_up_django,
    state_after,
)

T = TypeVar("T")

OWN_CONVERSATION = Path(__file__).with_name("conversation.jsonl")
PREVIEW_WIDTH = 64


def confirm(true: bool, claim: str) -> None:
    if not true:
        sys.exit(f"FAILED: it is not true that {claim}")
    print(f"ok: {claim}")


def expect(kind: type[T], report: object) -> T:
    if not isinstance(report, kind):
        sys.exit(f"FAILED: expected the worker to report {kind.__name__}, and got {report!r:.200}")
    return report


def preview(text: str) -> str:
    """One short line, with nothing in it that a terminal would act on."""
    line = "".join(each if each.isprintable() else " " for each in text[: PREVIEW_WIDTH + 1])
    return line if len(line) <= PREVIEW_WIDTH else line[: PREVIEW_WIDTH - 3] + "..."


def replay(worker: Worker, messages: list[Message], turns: range) -> None:
    for turn in turns:
        saved = expect(Saved, worker.take_turn())
        if saved != Saved(turn, version=turn):
            sys.exit(f"FAILED: turn {turn} was due, and the worker reported {saved}")
        message = messages[turn - 1]
        instead = "(calls a tool)" if message.get("tool_calls") else "(no text)"
        said = f"{message.get('role')}: {message.get('content') or instead}"
        print(f"  {worker.name} saved turn {turn:>2}  {preview(said)}")


def stored_state() -> bytes | None:
    from continuity.store import ContinuityStore

    store = ContinuityStore()
    record = store.resolve_many([IDENTITY])[IDENTITY]
    snapshot = store.load_session_snapshot(record.session_id) if record else None
    return snapshot.data if snapshot else None


def run(database: Path, messages: list[Message], cleanup: ExitStack) -> None:
    half = len(messages) // 2

    a = cleanup.enter_context(closing(Worker("A", database, messages)))
    first = expect(Holding, a.report())
    print(f"\nWorker A (pid {a.pid}) holds {IDENTITY} with token {first.token}.")
    replay(a, messages, range(1, half + 1))
    a.freeze()
    print(f"\nWorker A is frozen with SIGSTOP. Its lease runs out within {TTL} s.")

    b = cleanup.enter_context(closing(Worker("B", database, messages)))
    second = expect(Holding, b.report())
    print(f"Worker B (pid {b.pid}) holds {IDENTITY} with token {second.token}.")
    confirm(second.token > first.token, "B's token is above A's")
    confirm(second.state == state_after(messages[:half]), f"B resumed exactly after turn {half}")
    replay(b, messages, range(half + 1, len(messages) + 1))

    a.wake()
    print(f"\nWorker A wakes up and tries to save its turn {half + 1} over B's work.")
    refused = expect(Refused, a.take_turn())
    print(f"  A was refused: {refused.reason}")
    confirm(refused.knew_it_had_lost, "A's `lost` event was set when it woke")
    confirm(stored_state() == state_after(messages), f"the store has all {len(messages)} turns")


def main() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="python -m examples.takeover", description=__doc__)
    parser.add_argument("transcript", nargs="?", type=Path, default=OWN_CONVERSATION)
    try:
        conversation = read_first(parser.parse_args().transcript)
    except TranscriptError as error:
        sys.exit(f"Cannot read the transcript. {error}")
    print(
        f"Replaying the file's first conversation, {preview(conversation.name)}: "
        f"{len(conversation.messages)} turns, on SQLite."
    )
    with ExitStack() as cleanup:
        database = Path(cleanup.enter_context(TemporaryDirectory())) / "demo.sqlite3"
        set_up_django(database)
        call_command("migrate", verbosity=0)
        run(database, conversation.messages, cleanup)


if __name__ == "__main__":
    main()
