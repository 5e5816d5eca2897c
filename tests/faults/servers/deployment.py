"""All that runs around the database: workers -> faulty proxy -> nginx -> two app servers."""

import sys
from functools import partial

from django.contrib.auth import get_user_model
from rest_framework.authtoken.models import Token

from continuity.models import AccessGrant
from tests.faults.servers.databases import DEPLOY
from tests.faults.traffic.calls import IDENTITIES
from tests.faults.traffic.workers import WorkerProcess, over_http
from tests.support.processes import Server, listens
from tests.support.proxy import Proxy
from tests.support.servers import api_url

APP_PORTS = (8001, 8002)
NGINX_PORT = 8080
DIRECT_WORKERS, HTTP_WORKERS = 4, 3


class AppServer(Server):
    def __init__(self, port, logs):
        self.trap = logs / f"app-{port}.trap"
        options = ["--config", DEPLOY / "gunicorn.py", "--bind", f"127.0.0.1:{port}"]
        super().__init__(
            [sys.executable, "-m", "gunicorn", *options, "tests.faults.servers.wsgi"],
            logs / f"app-{port}.log",
            lambda: listens(port),
            FAULTS_TRAP=str(self.trap),
            # gunicorn keeps its control socket there.
            XDG_RUNTIME_DIR=str(logs),
        )


class Cluster:
    def __init__(self, scratch, logs):
        self.app_servers = [AppServer(port, logs) for port in APP_PORTS]
        self.direct_workers, self.workers = [], []
        self.proxy = Proxy(NGINX_PORT)
        self.connect = partial(over_http, api_url(self.proxy.port), _api_token())
        self._nginx = _nginx(scratch, logs)

    def __enter__(self):
        self._nginx.start()
        self.proxy.__enter__()
        return self

    def __exit__(self, *exc_info):
        self.proxy.__exit__(*exc_info)

    def start(self, directory, seed, identities=IDENTITIES):
        worker = partial(WorkerProcess, directory, seed, identities)
        self.direct_workers = [worker() for _ in range(DIRECT_WORKERS)]
        self.workers = self.direct_workers + [worker(self.connect) for _ in range(HTTP_WORKERS)]
        for process in self.app_servers + self.workers:
            process.start()

    def stop(self):
        for process in self.workers + self.app_servers:
            process.kill()


def _api_token():
    user = get_user_model().objects.create_user("workers")
    AccessGrant.objects.create(user=user, prefix="", level="operate")
    return Token.objects.create(user=user).key


def _nginx(scratch, logs):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (settings := scratch / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        "http { access_log off;\n"
        + "".join(f"{kind}_temp_path nginx-{kind};\n" for kind in kinds)
        + f"include '{DEPLOY / 'nginx.conf'}'; }}\n"
    )
    command = ["nginx", "-p", scratch, "-c", settings, "-e", "stderr"]
    return Server(command, logs / "nginx.log", lambda: listens(NGINX_PORT))
