"""The tested versions of the libraries whose private names we use."""

import re
import warnings
from importlib import metadata

ANY = (0, 0)
# By distribution name, the oldest and the newest (major, minor). Raise a version only once the
# suite has passed on it. The extras in setup.cfg allow the same versions of the frameworks.
TESTED = {
    "Django": (ANY, (6, 1)),
    "asgiref": (ANY, (3, 14)),
    "psycopg": (ANY, (3, 3)),
    "psycopg-pool": (ANY, (3, 3)),
    "PyMySQL": (ANY, (1, 2)),
    "google-adk": ((2, 17), (2, 17)),
    "langgraph": ((1, 3), (1, 3)),
    "langgraph-checkpoint": ((4, 4), (4, 4)),
    "openai-agents": ((0, 28), (0, 30)),
    "pydantic-ai-slim": ((2, 85), (2, 85)),
}


def untested_version(name: str) -> str | None:
    """The installed version, if it is not tested."""
    # Not `__version__`, in which PyMySQL gives the version of mysqlclient that it imitates.
    try:
        installed = metadata.version(name)
    except metadata.PackageNotFoundError:  # A frozen application may have no metadata.
        return None
    oldest, newest = TESTED[name]
    is_tested = oldest <= tuple(map(int, re.findall(r"\d+", installed)[:2])) <= newest
    return None if is_tested else installed


def warn_if_untested(name: str) -> None:
    """For an adapter's framework. An adapter may run without Django's system checks."""
    if installed := untested_version(name):
        _, (major, minor) = TESTED[name]
        warnings.warn(
            f"django-continuity is not tested with {name} {installed}, and uses names that are "
            f"private to it. Install {name}=={major}.{minor}.*, or upgrade django-continuity.",
            RuntimeWarning,
            stacklevel=2,
        )
