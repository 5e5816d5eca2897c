"""The size of an SQLite file that keeps all 1,000 versions of one growing conversation."""

import json
from collections.abc import Iterator
from pathlib import Path

from django.db import connection
from django.test import override_settings

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.harness.timing import expect
from continuity.store import ContinuityStore
from examples.takeover.transcript import Message

VERSIONS = 1000


def versions(messages: list[Message]) -> Iterator[bytes]:
    """The start, the middle and the end of the JSON all change in every version."""
    for turn in range(1, len(messages) + 1):
        state = {"turn": turn, "messages": messages[:turn], "usage": {"tokens": 311 * turn}}
        yield json.dumps(state).encode()


@override_settings(CONTINUITY={"HISTORY_KEEP": None})
def run(host: Host, options: Options) -> None:
    messages = options.messages[: 20 if options.quick else VERSIONS]
    store, file = ContinuityStore(), Path(connection.settings_dict["NAME"])
    empty = file.stat().st_size
    with store.hold("long-conversation") as agent:
        saved = [agent.save(data) for data in versions(messages)]
    for entry, data in enumerate(versions(messages), 1):
        loaded = store.load_session_snapshot(agent.record.session_id, entry=entry)
        expect(loaded and loaded.data == data, f"Entry {entry} did not come back as it was saved.")
    sizes = {
        "the last version": saved[-1].size,
        "all versions": sum(each.size for each in saved),
        "the SQLite file": file.stat().st_size,
        "the file when it was empty": empty,
    }
    rows = ([label, f"{size / 1e6:.2f}"] for label, size in sizes.items())
    tables.show(f"{len(saved):,} versions, each loaded and compared", ["", "MB"], rows)
