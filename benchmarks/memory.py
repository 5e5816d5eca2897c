"""Peak memory of saving and loading 64 MiB, as a multiple of that. Needs Linux.

Each step runs in a new process, and counts the snapshot's own bytes too.
"""

import multiprocessing
import os
from base64 import urlsafe_b64encode
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from typing import NamedTuple
from uuid import uuid4

from django.db import connections
from django.test import override_settings

from benchmarks.harness import tables
from benchmarks.harness.host import Host, Options
from benchmarks.harness.proc import kibibytes
from continuity.store import ContinuityStore

SIZE = 64 * 1024 * 1024
BLOCK = 64 * 1024


class Data(NamedTuple):
    random_share: float
    versions_are_alike: bool = False

    def snapshot(self) -> bytes:
        random = Random(0 if self.versions_are_alike else None)
        length = int(BLOCK * self.random_share)
        others = (random.randbytes(length).ljust(BLOCK) for _ in range(SIZE // BLOCK - 1))
        return b"".join([os.urandom(BLOCK), *others])


def peak_of(step: str, session: str, data: Data) -> float:
    store = ContinuityStore()
    newest = next(store.list_history(session), None)
    Path("/proc/self/clear_refs").write_text("5")
    before = kibibytes("VmRSS")
    if step == "save":
        store.save_session_snapshot(
            session,
            session,
            data.snapshot(),
            generation=0,
            checkpoint_version=newest.entry + 1 if newest else 1,
            fencing_token=store.max_fencing_token(),
        )
    elif step == "delete":
        store.delete_continuity_record(session, fencing_token=store.max_fencing_token())
    elif not store.load_session_snapshot(session, entry=2 if step == "load-old" else None):
        raise LookupError("The snapshot is gone.")
    return (kibibytes("VmHWM") - before) * 1024 / SIZE


def in_new_process(step: str, session: str, data: Data) -> float:
    connections.close_all()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(peak_of, step, session, data).result()


def measure(data: Data) -> list[float]:
    session = f"memory:{uuid4()}"
    # The third save is the first to make a delta.
    save = max(in_new_process("save", session, data) for _ in range(3))
    loads = [in_new_process(step, session, data) for step in ("load", "load-old")]
    in_new_process("delete", session, data)
    return [save, *loads]


def run(host: Host, options: Options) -> None:
    key = urlsafe_b64encode(os.urandom(32))
    cases = [
        # The plain case comes first, because an encrypted store takes no write without its key.
        ("incompressible", Data(1.0), []),
        ("10% compressible, encrypted", Data(0.9), [key]),
        ("incompressible, encrypted", Data(1.0), [key]),
        ("alike, encrypted", Data(1.0, versions_are_alike=True), [key]),
    ]
    rows = []
    for label, data, keys in cases[1:2] if options.quick else cases:
        with override_settings(CONTINUITY={"ENCRYPTION_KEYS": keys}):
            rows.append([label, *(f"{peak:.1f}" for peak in measure(data))])
    tables.show("Peak memory, in multiples of 64 MiB", ["", "save", "load", "load old"], rows)
