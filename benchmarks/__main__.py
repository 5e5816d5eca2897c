"""Continuity against plain Django, etcd, DBOS and procrastinate. See docs/performance.md."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import conversations, servers
from benchmarks.speed import stack

PACKAGES = (
    "Django",
    "djangorestframework",
    "psycopg",
    "gunicorn",
    "grpcio",
    "dbos",
    "procrastinate",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument(
        "transcript",
        nargs="?",
        type=conversations.from_transcript,
        help=f"{conversations.FORMAT} Without it, a conversation is made up.",
    )
    parser.add_argument("--chart", type=Path, help="Where to draw the saves, as SVG.")
    parser.add_argument("--quick", action="store_true", help="Only shows that everything runs.")
    parser.add_argument(
        "--only-storage", action="store_true", help="Stops after holds, saves, loads and leases."
    )
    options = parser.parse_args()
    if options.chart and not options.chart.parent.is_dir():
        parser.error(f"--chart: there is no directory {options.chart.parent}")
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}", *servers.versions(), sep=", "
    )
    print(*(f"{name} {version(name)}" for name in PACKAGES), sep=", ")
    print("Times are in ms: the median, and in brackets the 99th percentile.")
    with stack.running() as addresses:
        # These need Django to be set up.
        from benchmarks.speed import chart, run

        effort = run.QUICK if options.quick else run.Effort()
        messages = options.transcript or conversations.generated()
        saves = run.everything(addresses, messages, effort, options.only_storage)
    if options.chart:
        chart.draw(saves, options.chart)


if __name__ == "__main__":
    main()
