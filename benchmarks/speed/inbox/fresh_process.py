"""Each run has a process of its own, so that no other worker's polling or memory is measured."""

import multiprocessing
import os
from collections.abc import Callable
from typing import TypeVar

import django
from django.conf import settings

T = TypeVar("T")


def run(measure: Callable[[], T], database_url: str | None = None) -> T:
    """The process has Django's default settings for connections. It ends with its worker."""
    url = database_url or os.environ["DATABASE_URL"]
    with multiprocessing.get_context("spawn").Pool(1, _set_up, (url,)) as process:
        return process.apply(measure)


def _set_up(database_url: str) -> None:
    os.environ["DATABASE_URL"] = database_url
    database = settings.DATABASES["default"]
    del database["CONN_MAX_AGE"], database["CONN_HEALTH_CHECKS"]
    django.setup()
