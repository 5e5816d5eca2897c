"""A directory for decrypted files, which is removed even if this process is killed."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# This helper cleans up when the parent's exit closes its stdin. It must survive a SIGTERM to both.
REMOVER = """
import shutil, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.read()
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


@contextmanager
def scratch_directory(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    directory = TemporaryDirectory(prefix=prefix, dir=parent)
    command = [sys.executable, "-I", "-S", "-c", REMOVER, directory.name]
    # In its own session, so that killing this process's group spares the helper.
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as remover:
        try:
            with directory:
                yield Path(directory.name)
        finally:
            # Closing the helper's stdin is not enough if a forked child has inherited the pipe.
            remover.kill()
