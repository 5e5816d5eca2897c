"""A PostgreSQL server of our own, whose user `postgres` needs no password.

`python -m devtools.postgresql PORT [SETTING...]` runs a temporary one until it is terminated.
"""

import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from devtools.processes import Server, free_port, program, run, succeeds

# PostgreSQL refuses to run as root.
USER = "nobody" if os.geteuid() == 0 else None


class PostgreSQL(Server):
    """Call create() or copy() before start(). As a standby, it has its directory's name."""

    # An immediate shutdown, which waits for no checkpoint and no standby.
    stop_signal = signal.SIGQUIT

    def __init__(
        self,
        directory: Path,
        port: int | None = None,
        host: str = "127.0.0.1",
        log: Path | None = None,
        launcher: Sequence[str] = (),
    ) -> None:
        """`launcher` is a command that runs the server, for example in a network namespace."""
        self.directory, self.port = directory, port or free_port()
        self.url = f"postgresql://postgres@{host}:{self.port}/postgres"
        address = "-h", host, "-p", self.port
        options = "-D", directory, *address, "-k", "", f"--cluster_name={directory.name}"
        super().__init__(
            [*launcher, program("postgres"), *options],
            log or directory / "log",
            lambda: succeeds(program("pg_isready"), *address, "-U", "postgres"),
            cwd=Path("/"),
            user=USER,
        )

    def create(self, *settings: str, options: Sequence[object] = ()) -> None:
        """`settings` are lines for postgresql.conf, and `options` are initdb's."""
        basics = "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"
        self._run("initdb", *basics, *options)
        with (self.directory / "postgresql.conf").open("a") as conf:
            conf.writelines(f"{line}\n" for line in settings)

    def copy(self, primary: "PostgreSQL", options: Sequence[object] = ()) -> None:
        """Makes this server a standby of `primary`. `options` are pg_basebackup's."""
        basics = "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"
        self._run("pg_basebackup", "-d", primary.url, *basics, *options)

    def promote(self) -> None:
        self._run("pg_ctl", "promote")

    def _run(self, name: str, *arguments: object) -> None:
        run(program(name), *arguments, "-D", self.directory, user=USER, cwd="/")


@contextmanager
def data_directory() -> Iterator[Path]:
    """A temporary directory, in which the servers' user can make directories."""
    with TemporaryDirectory(prefix="continuity-") as directory:
        if USER:
            shutil.chown(directory, USER)
        yield Path(directory)


@contextmanager
def temporary(port: int | None = None, *settings: str) -> Iterator[PostgreSQL]:
    """Other settings keep PostgreSQL's defaults, so it syncs its log before it replies."""
    with data_directory() as directory:
        server = PostgreSQL(directory / "postgresql", port)
        server.create(*settings)
        with server:
            yield server


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with temporary(int(sys.argv[1]), *sys.argv[2:]):
        signal.pause()
