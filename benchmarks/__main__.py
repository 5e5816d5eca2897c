"""Runs one benchmark on servers of its own, and prints Markdown. See docs/performance.md."""

import argparse
import os
import platform
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from benchmarks.harness import conversations
from benchmarks.harness.host import SQLITE, Host, Options

# Each names a module with run(host, options), which can be imported only once Django is set up.
BENCHMARKS = "speed", "admin", "capacity", "history", "langgraph", "memory"
ON_ANY_DATABASE = "admin", "memory"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("name", nargs="?", choices=BENCHMARKS, default="speed")
    add("--quick", action="store_true", help="Only shows that everything runs.")
    add(
        "--transcript",
        type=conversations.from_transcript,
        help=f"{conversations.FORMAT} Without it, a conversation is made up.",
    )
    add("--database", metavar="URL", help=f"admin and memory: another server, or {SQLITE}.")
    add(
        "--only",
        nargs="+",
        metavar="SECTION",
        help="speed: runs only these sections. inbox, streams or appointments stands for all that "
        "begin with it.",
    )
    add("--chart", type=Path, help="speed: where to draw the saves, as SVG.")
    add("--model-seconds", type=float, default=0, help="langgraph: how long a reply takes.")
    given = parser.parse_args()
    if given.chart and not given.chart.parent.is_dir():
        parser.error(f"--chart: there is no directory {given.chart.parent}")
    if given.database and given.name not in ON_ANY_DATABASE:
        parser.error(f"--database is only for {' and '.join(ON_ANY_DATABASE)}.")
    if given.model_seconds < 0:
        parser.error("--model-seconds must be at least 0.")
    messages = given.transcript or conversations.generated()
    options = Options(messages, given.quick, given.only, given.chart, given.model_seconds)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}")
    with ExitStack() as servers:
        host = Host(SQLITE if given.name == "history" else given.database, servers)
        module = "speed.sections" if given.name == "speed" else given.name
        import_module(f"benchmarks.{module}").run(host, options)


if __name__ == "__main__":
    main()
