"""`make faults`: runs each part in a sandbox of its own, and keeps the record if it fails."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.faults.arguments import parse
from tests.faults.servers import sandbox
from tests.support.servers import ROOT

RECORDS = ROOT / ".faults"


def run_in_sandbox(part, records):
    with (
        tempfile.TemporaryDirectory() as scratch,
        (records / "summary.txt").open("w") as summary,
        (records / "workers.log").open("w") as log,
    ):
        inside = [sys.executable, "-u", "-m", "tests.faults.inside", scratch, records, part]
        command = [*sandbox.ENTER, *inside, *sys.argv[1:], f"--seed={arguments.seed}"]
        environment = os.environ | {"TMPDIR": scratch}
        return subprocess.call(command, cwd=ROOT, env=environment, stdout=summary, stderr=log)


def passes(part):
    RECORDS.mkdir(exist_ok=True)
    records = Path(tempfile.mkdtemp(prefix=f"{part}-{arguments.seed}-", dir=RECORDS))
    print(f"Running {part}, with its record in {records.relative_to(ROOT)}.\n", end="", flush=True)
    began = time.monotonic()
    failed = run_in_sandbox(part, records)
    verdict = f"FAILED, and its record stays in {records.relative_to(ROOT)}" if failed else "Passed"
    report = (records / "summary.txt").read_text() or (records / "workers.log").read_text()
    print(f"\n{report}  {verdict}. It took {time.monotonic() - began:,.0f} s.\n", flush=True)
    if not failed:
        shutil.rmtree(records)
    return not failed


arguments = parse()
with ThreadPoolExecutor(arguments.jobs) as pool:
    verdicts = list(pool.map(passes, arguments.only))
sys.exit(not all(verdicts))
