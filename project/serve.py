"""`make serve`: migrates, makes a login and an API token, and becomes gunicorn on loopback."""

import argparse
import os
import secrets
import sys

import django
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import call_command

USERNAME = "local-admin"


def make_login() -> tuple[str, str]:
    """The password is new on every start. The token stays, so that workers keep theirs."""
    from rest_framework.authtoken.models import Token

    user, _ = get_user_model().objects.get_or_create(
        username=USERNAME, defaults={"is_staff": True, "is_superuser": True}
    )
    password = secrets.token_urlsafe(16)
    user.set_password(password)
    user.save()
    return password, Token.objects.get_or_create(user=user)[0].key


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--samples", action="store_true", help="Load a few example agents.")
    arguments = parser.parse_args()
    address = f"127.0.0.1:{arguments.port}"

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
    django.setup()
    call_command("migrate", verbosity=0)
    if arguments.samples:
        from project import samples

        samples.load()
    password, token = make_login()
    print(
        f"Admin:     http://{address}/admin/",
        f"Username:  {USERNAME}",
        f"Password:  {password}",
        f"API:       http://{address}/api/continuity/",
        f"API docs:  http://{address}/api/docs/",
        f"API token: {token}",
        sep="\n",
        flush=True,
    )
    # Both workers have to sign sessions with the same key.
    os.environ["DJANGO_SECRET_KEY"] = settings.SECRET_KEY
    options = ["--config", "python:deploy.gunicorn", "--bind", address]
    os.execv(sys.executable, [sys.executable, "-m", "gunicorn", *options])


if __name__ == "__main__":
    main()
