from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from continuity import validation
from continuity.errors import InvalidRequest
from continuity.models import AccessGrant
from continuity.routing import grants_alias

WITHDRAW = "none"


class Command(BaseCommand):
    help = "Set a user's API access to the identities that start with a prefix."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", metavar="USER", help="The name that the user logs in with.")
        parser.add_argument("prefix", metavar="PREFIX", help='"" covers every identity.')
        parser.add_argument(
            "level",
            metavar="LEVEL",
            choices=[*AccessGrant.Level.values, WITHDRAW],
            help=f"read, write or operate; {WITHDRAW} withdraws the grant.",
        )

    def handle(self, *args: object, user: str, prefix: str, level: str, **options: object) -> None:
        try:
            validation.prefix(prefix, "PREFIX")
        except InvalidRequest as error:
            raise CommandError(error.detail) from None
        grants = AccessGrant.objects.using(grants_alias())
        which = {"user": _find_user(user), "prefix": prefix}
        covered = f"identities that start with {prefix!r}" if prefix else "every identity"
        if level != WITHDRAW:
            grants.update_or_create(**which, defaults={"level": level})
            self.stdout.write(f"{user!r} has {level} access to {covered}.")
        elif grants.filter(**which).delete()[0]:
            self.stdout.write(f"Withdrew the grant of {user!r} for {covered}.")
        else:
            raise CommandError(f"{user!r} has no grant with the prefix {prefix!r}.")


def _find_user(name: str) -> Any:
    model = get_user_model()
    try:
        return model._default_manager.using(grants_alias()).get(**{model.USERNAME_FIELD: name})
    except (ObjectDoesNotExist, ValidationError, ValueError):
        raise CommandError(f"There is no user with the {model.USERNAME_FIELD} {name!r}.") from None
