"""The versions of the frameworks whose private names an adapter uses. setup.cfg has the same."""

import warnings
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

TESTED = {
    "google-adk": ("2.17",),
    "langgraph": ("1.3",),
    "langgraph-checkpoint": ("4.4",),
    "openai-agents": ("0.28", "0.29", "0.30"),
}


def warn_if_untested(package: str) -> None:
    # A frozen application may have no package metadata.
    with suppress(PackageNotFoundError):
        installed, tested = version(package), TESTED[package]
        if ".".join(installed.split(".")[:2]) not in tested:
            warnings.warn(
                f"django-continuity is not tested with {package} {installed}, and uses names "
                f"that are private to it. Install {package}=={tested[-1]}.*, or upgrade "
                "django-continuity.",
                RuntimeWarning,
                stacklevel=2,
            )
