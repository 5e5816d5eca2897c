"""`make chat`: migrates, makes a login, and runs the site and a worker until Ctrl-C."""

import argparse
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module

import django
from django.contrib.auth import get_user_model
from django.core.management import call_command
from pydantic_ai import UserError

USERNAME = "guest"


def manage(*arguments: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([sys.executable, "-m", "django", *arguments], stdout=subprocess.DEVNULL)


def start_worker() -> "subprocess.Popen[bytes]":
    worker = manage("continuity_worker", "examples.support.agents.inbox", "--grace", "1")
    print(f"A worker has started. To see another take over: kill -9 {worker.pid}", flush=True)
    return worker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    address = f"127.0.0.1:{parser.parse_args().port}"

    os.environ["DJANGO_SETTINGS_MODULE"] = "examples.support.settings"
    django.setup()
    try:
        import_module("examples.support.agents")
    except UserError as error:
        sys.exit(f"MODEL cannot be used. {error}")
    call_command("migrate", verbosity=0)
    user, _ = get_user_model().objects.get_or_create(username=USERNAME)
    user.set_password(password := secrets.token_urlsafe(9))
    user.save()
    print(f"Chat:     http://{address}/\nUsername: {USERNAME}\nPassword: {password}", flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server, worker = manage("runserver", "--noreload", "--insecure", address), start_worker()
    try:
        with suppress(KeyboardInterrupt):
            while server.poll() is None and worker.poll() in (None, -signal.SIGKILL):
                if worker.returncode:
                    worker = start_worker()
                time.sleep(0.2)
            sys.exit("The server or the worker has stopped.")
    finally:
        for process in (server, worker):
            process.terminate()
            process.wait()


if __name__ == "__main__":
    main()
