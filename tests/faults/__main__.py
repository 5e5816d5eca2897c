"""`make faults`: runs each part in a sandbox of its own, and keeps the record if it fails."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.faults import sandbox
from tests.faults.arguments import parse
from tests.support.servers import ROOT

RECORDS = ROOT / ".faults"


def passes(part, seed):
    RECORDS.mkdir(exist_ok=True)
    records, began = Path(tempfile.mkdtemp(prefix=f"{part}-{seed}-", dir=RECORDS)), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        inside = [sys.executable, "-u", "-m", "tests.faults.inside", scratch, records, part]
        command = [*sandbox.ENTER, *inside, *sys.argv[1:], f"--seed={seed}"]
        status = subprocess.call(command, cwd=ROOT, env=os.environ | {"TMPDIR": scratch})
    print(f"  {time.monotonic() - began:>7,.0f}  seconds", flush=True)
    if status:
        print(f"FAILED. The record and the servers' logs are in {records.relative_to(ROOT)}.")
    else:
        shutil.rmtree(records)
    return not status


arguments = parse()
verdicts = [passes(part, arguments.seed) for part in arguments.only]
sys.exit(not all(verdicts))
