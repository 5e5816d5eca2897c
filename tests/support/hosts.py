"""Where a server of a test's own runs."""

from typing import NamedTuple


class Host(NamedTuple):
    address: str = "127.0.0.1"
    enter: tuple = ()
    """What a command begins with to run there."""


HERE = Host()
