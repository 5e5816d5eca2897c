from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.core.management.base import CommandError, CommandParser
from django.db.models import Model

from continuity.db.routing import grants_alias
from continuity.management.base import DatabaseCommand
from continuity.models import AccessGrant
from continuity.protocol import validation

WITHDRAW = "none"


class Command(DatabaseCommand):
    help = "Set a user's API access to the identities that start with a prefix."
    database_help = "The alias that has the user. Grants are kept there, not with the store."

    def needed_models(self) -> Iterable[type[Model]]:
        return [get_user_model(), AccessGrant]

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user", metavar="USER", help="The name that the user logs in with.")
        parser.add_argument("prefix", metavar="PREFIX", help='"" covers every identity.')
        parser.add_argument(
            "level",
            metavar="LEVEL",
            choices=[*AccessGrant.Level.values, WITHDRAW],
            help=f"{', '.join(AccessGrant.Level.values)}; {WITHDRAW} withdraws the grant.",
        )
        parser.add_argument(
            "--store",
            metavar="ALIAS",
            default="",
            help="The tenant's database, where a router chooses the store but not the users.",
        )

    def handle(
        self, *args: object, user: str, prefix: str, level: str, store: str, **options: object
    ) -> None:
        validation.prefix(prefix, "PREFIX")
        if store and store not in settings.DATABASES and level != WITHDRAW:
            raise CommandError(f"--store: {store!r} is not an alias in DATABASES.")
        alias = self.chosen_alias or grants_alias()
        # Only a warning, because a router may choose another alias during a request.
        if alias != grants_alias():
            self.stderr.write(
                f"The API reads grants from the users' database, which here is {grants_alias()!r}. "
                f"Those in {alias!r} only count if a router sends a request's users there."
            )
        grants = AccessGrant.objects.using(alias)
        which = {"user_id": _find_user(user, alias).pk, "prefix": prefix, "store": store}
        covered = f"identities that start with {prefix!r}" if prefix else "every identity"
        covered += f" in the store {store!r}" if store else ""
        if level != WITHDRAW:
            grants.update_or_create(**which, defaults={"level": level})
            self.stdout.write(f"{user!r} has {level} access to {covered}.")
            if warning := validation.wildcard_warning(prefix):
                self.stderr.write(warning)
        elif grants.filter(**which).delete()[0]:
            self.stdout.write(f"Withdrew the grant of {user!r} for {covered}.")
        else:
            raise CommandError(f"{user!r} has no grant with the prefix {prefix!r}.")


def _find_user(name: str, alias: str) -> Any:
    model = get_user_model()
    try:
        return model._default_manager.using(alias).get(**{model.USERNAME_FIELD: name})
    except (ObjectDoesNotExist, ValidationError, ValueError):
        raise CommandError(
            f"The database {alias!r} has no user with the {model.USERNAME_FIELD} {name!r}."
        ) from None
