"""The base classes and argument parsers of the management commands."""

import math
import re
import sqlite3
import time
from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from django import db
from django.core.management.base import BaseCommand, CommandError, CommandParser, SystemCheckError
from django.db.models import Model, QuerySet

from continuity.concurrency import safe_text
from continuity.db.outages import is_outage
from continuity.db.routing import store_alias
from continuity.db.transactions import Actor, Database
from continuity.errors import ContinuityError, InvalidRequest
from continuity.management import aliases
from continuity.models import Fence
from continuity.protocol import validation
from continuity.store.maintenance.transfer.source import BadFile
from continuity.store.storage import adapter_tables

T = TypeVar("T")

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
LONGEST_AGE = timedelta(days=36_500)
REDRAW_EVERY = 0.1


def age(text: str) -> timedelta:
    if not (given := re.fullmatch(r"([0-9]{1,9})([smhd])", text)):
        raise ArgumentTypeError("must be a whole number and s, m, h or d, such as 30d")
    return min(timedelta(**{UNITS[given[2]]: int(given[1])}), LONGEST_AGE)


def as_timedelta(value: object, flag: str) -> timedelta:
    """call_command() passes keyword arguments on without parsing them."""
    try:
        given = age(value) if isinstance(value, str) else value
    except ArgumentTypeError as error:
        raise validation.invalid(flag, str(error)) from None
    return timedelta(seconds=validation.seconds(given, flag, 0, LONGEST_AGE.total_seconds()))


def whole_number(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ArgumentTypeError("must be a whole number of at most 18 digits")
    return int(text)


def prefix(text: str) -> str:
    try:
        return validation.prefix(text)
    except InvalidRequest as error:
        raise ArgumentTypeError(error.fields["prefix"][0]) from None


def add_prefix(parser: CommandParser) -> None:
    parser.add_argument(
        "--prefix", type=prefix, default="", help="Only the identities that start with this."
    )


def add_dry_run(parser: CommandParser) -> None:
    parser.add_argument(
        "--dry-run", action="store_true", help="Say what would change, and change nothing."
    )


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("identity") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


@contextmanager
def explaining_file_errors(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error, BadFile) as error:
        cause = getattr(error, "strerror", None) or error
        raise CommandError(f"Cannot {verb} {str(path)!r}: {cause}") from error
    except MemoryError:
        raise CommandError(
            f"Cannot {verb} {str(path)!r}: It needs more memory than this process may use."
        ) from None


class ContinuityCommand(BaseCommand):
    def get_check_kwargs(self, options: dict[str, Any]) -> dict[Any, Any]:
        # Django 6.1's checks would connect to every alias, and hang on one that is silent.
        return {**super().get_check_kwargs(options), "databases": []}

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except SystemCheckError:
            raise
        except CommandError as error:
            # The message may quote a file, a row or a server's reply.
            error.args = (safe_text.line(str(error)),)
            raise


class DatabaseCommand(ContinuityCommand):
    """Takes --database, and turns the errors of the store and the database into messages."""

    database_help: str
    chosen_alias: str | None = None

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--database", metavar="ALIAS", help=self.database_help)
        return parser

    def needed_models(self) -> Iterable[type[Model]]:
        raise NotImplementedError

    def check_apps(self) -> None:
        """Raises if the command needs an app that this process lacks."""

    def execute(self, *args: Any, **options: Any) -> Any:
        self.chosen_alias = options.get("database")
        try:
            if self.chosen_alias is not None:
                aliases.check_usable(self.chosen_alias, self.needed_models())
            self.check_apps()
            return super().execute(*args, **options)
        except ContinuityError as error:
            raise CommandError(safe_text.line(error.detail)) from error
        except db.Error as error:
            problem = "is not available" if is_outage(error) else "refused a query"
            raise CommandError(safe_text.line(f"The database {problem}: {error}")) from error


class StoreCommand(DatabaseCommand):
    database_help = "The alias that has the store. By default, the one that the settings choose."
    problems: int

    @property
    def database(self) -> Database:
        name = type(self).__module__.rpartition(".")[2]
        return Database(self.chosen_alias or store_alias(), Actor(name), timeout=math.inf)

    def needed_models(self) -> Iterable[type[Model]]:
        return [Fence, *(table.model for table in adapter_tables.tables())]

    def check_apps(self) -> None:
        if adapter_tables.may_lack_an_app():
            self.database.read(adapter_tables.check_apps_are_installed)

    def execute(self, *args: Any, **options: Any) -> Any:
        self.problems = 0
        return super().execute(*args, **options)

    def count(self, rows: QuerySet[Any]) -> int:
        database = self.database
        return database.read(lambda _: rows.using(database.alias).count())

    def name_other_stores(self) -> None:
        """Warns of stores in other databases, so that nobody removes a key that they still need."""
        for finding in aliases.other_stores(self.database.alias):
            self.warn(finding)

    def now(self) -> datetime:
        return self.database.read(lambda transaction: transaction.now)

    def report(self, *problems: str) -> None:
        for problem in problems:
            self.problems += 1
            self.warn(problem)

    def warn(self, message: str) -> None:
        self._draw("")
        self.stderr.write(safe_text.line(message))

    @contextmanager
    def skipping_on_error(self, identity: str) -> Iterator[None]:
        """Reports the error and continues, so one locked or damaged identity stops no others."""
        try:
            yield
        except ContinuityError as error:
            self.report(f"{identity!r}: {error}")

    def progress(self, doing: str, items: Iterable[T], total: int | None = None) -> Iterator[T]:
        drawn_at = -REDRAW_EVERY
        for done, item in enumerate(items):
            if time.monotonic() - drawn_at >= REDRAW_EVERY:
                self._draw(f"{doing}: {done:,}" + (f" of {total:,}" if total else ""))
                drawn_at = time.monotonic()
            yield item
        self._draw("")

    def _draw(self, line: str) -> None:
        if self.stderr.isatty():
            self.stderr.write(f"\r\x1b[K{line}", style_func=str, ending="")
            self.stderr.flush()
