from django import db
from django.core.management.base import CommandError, CommandParser

from continuity.concurrency.exiting import exiting_on_time
from continuity.inbox import command
from continuity.management.base import ContinuityCommand


class Command(ContinuityCommand):
    """Has no --database option, because the inbox's own store decides the database."""

    help = command.HELP

    def add_arguments(self, parser: CommandParser) -> None:
        command.add_arguments(parser)

    def run_from_argv(self, argv: list[str]) -> None:
        # Not in handle(), because a program goes on after call_command().
        with exiting_on_time():
            super().run_from_argv(argv)

    def handle(
        self, *args: object, inbox: str, concurrency: int, grace: float, **options: object
    ) -> None:
        try:
            command.work(inbox, concurrency, grace)
        except command.CannotWork as error:
            raise CommandError(str(error)) from error
        except db.Error as error:
            raise CommandError(f"The database refused a query: {error}") from error
