"""Each run has a process of its own, so that no other worker's polling or memory is measured."""

import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.pool import Pool
from typing import TypeVar

import django
from django.conf import settings

T = TypeVar("T")


def run(measure: Callable[[], T], database_url: str | None = None) -> T:
    """The process ends with its worker."""
    with start(database_url) as process:
        return process.apply(measure)


def start(database_url: str | None = None) -> Pool:
    """The process has Django's default settings for connections. Leaving its block ends it."""
    url = database_url or os.environ["DATABASE_URL"]
    return multiprocessing.get_context("spawn").Pool(1, _set_up, (url,))


def _set_up(database_url: str) -> None:
    os.environ["DATABASE_URL"] = database_url
    database = settings.DATABASES["default"]
    del database["CONN_MAX_AGE"], database["CONN_HEALTH_CHECKS"]
    django.setup()
