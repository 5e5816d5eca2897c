"""The size of an SQLite file that keeps all 1,000 versions of one growing conversation."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from django.test import override_settings

from benchmarks.harness import conversations
from benchmarks.harness.host import migrated
from examples.takeover.transcript import Message

VERSIONS = 1000


def versions(messages: list[Message]) -> Iterator[bytes]:
    """The start, the middle and the end all change from one to the next."""
    for turn in range(1, len(messages) + 1):
        state = {"turn": turn, "messages": messages[:turn], "usage": {"tokens": 311 * turn}}
        yield json.dumps(state).encode()


def measure(messages: list[Message], file: Path) -> None:
    from continuity.store import ContinuityStore

    store, empty = ContinuityStore(), file.stat().st_size
    with store.hold("long-conversation") as agent:
        saved = [agent.save(data) for data in versions(messages)]
    session = agent.record.session_id
    for entry, data in enumerate(versions(messages), 1):
        loaded = store.load_session_snapshot(session, entry=entry)
        if loaded is None or loaded.data != data:
            raise SystemExit(f"Entry {entry} did not come back as it was saved.")
    print(f"versions, each loaded and compared: {len(saved):,}")
    print(f"the last version:  {saved[-1].size / 1e6:8.2f} MB")
    print(f"all versions:      {sum(each.size for each in saved) / 1e6:8.2f} MB")
    print(f"the SQLite file:   {file.stat().st_size / 1e6:8.2f} MB")
    print(f"  when it was empty: {empty / 1e6:6.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcript", type=conversations.from_transcript, help=conversations.FORMAT)
    messages = parser.parse_args().transcript[:VERSIONS]
    with migrated(always_sqlite=True) as file, override_settings(CONTINUITY={"HISTORY_KEEP": None}):
        measure(messages, file)


if __name__ == "__main__":
    main()
