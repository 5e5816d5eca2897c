"""A new Django project on its default settings, with real servers and a real worker."""

import subprocess
import sys
from contextlib import ExitStack

from tests.support.servers import ROOT, environment, free_port, listening, run_python

SETTINGS = """
INSTALLED_APPS += ["rest_framework", "continuity", "continuity.contrib.langgraph"]
ROOT_URLCONF = {module!r}
LOGGING = {{"version": 1, "loggers": {{"django.server": {{"level": "ERROR"}}}}}}
"""
LOG_IN = """
from django.test import Client
for name in ("ann", "bob"):
    (client := Client()).force_login(User.objects.create_user(name))
    print(name, client.cookies["sessionid"].value)
"""
CSRF_COOKIE = "csrftoken=" + "x" * 32


class Project(ExitStack):
    """`module` has the `urlpatterns` and the `inbox`."""

    def __init__(self, directory, module):
        super().__init__()
        self.gates, self._module, self._manage = directory, module, directory / "manage.py"
        self._variables = {
            "DJANGO_SETTINGS_MODULE": "mysite.settings",
            "PYTHONPATH": f"{directory}:{ROOT}",
            "CHAT_GATES": str(directory),
        }
        run_python("-m", "django", "startproject", "mysite", directory)
        with (directory / "mysite/settings.py").open("a") as settings:
            settings.write(SETTINGS.format(module=module))
        run_python(self._manage, "migrate", "--skip-checks", **self._variables)
        printed = run_python(self._manage, "shell", "-v0", "-c", LOG_IN, **self._variables).stdout
        sessions = map(str.split, printed.splitlines())
        self.cookies = {name: f"{CSRF_COOKIE}; sessionid={key}" for name, key in sessions}
        self.cookies[None] = CSRF_COOKIE

    def serve(self, kind):
        """Returns the site's address."""
        port = free_port()
        quiet = "--log-level=error", "--timeout-graceful-shutdown=1"
        command = {
            "runserver": [self._manage, "runserver", "--noreload", f"127.0.0.1:{port}"],
            "asgi": ["-m", "uvicorn", "mysite.asgi:application", "--port", port, *quiet],
        }[kind]
        self.enter_context(listening([sys.executable, *command], port, **self._variables))
        return f"http://127.0.0.1:{port}"

    def start_worker(self):
        command = [sys.executable, self._manage, "continuity_worker", f"{self._module}.inbox"]
        command += ["--concurrency", "20"]
        self._worker = self.enter_context(
            subprocess.Popen(command, env=environment(**self._variables))
        )
        self.callback(self._worker.kill)

    def replace_worker(self):
        self._worker.kill()
        self._worker.wait()
        self.start_worker()
