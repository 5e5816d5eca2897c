"""All that runs around the database: workers -> faulty proxy -> nginx -> two app servers."""

from functools import partial

from django.contrib.auth import get_user_model
from rest_framework.authtoken.models import Token

from continuity.models import AccessGrant
from devtools.processes import Server, listens
from tests.faults.servers.app_server import AppServer
from tests.faults.servers.databases import DEPLOY
from tests.faults.traffic.calls import RawCalls
from tests.faults.traffic.holds import AsyncGraphRunner, AsyncHolder, GraphRunner, Holder
from tests.faults.traffic.messages import Drainer, InboxWorker, Sender
from tests.faults.traffic.readers import StreamReader
from tests.faults.traffic.stoppers import Stopper
from tests.faults.traffic.traps import GroupTrap
from tests.faults.traffic.workers import WorkerProcess, over_http
from tests.support.proxy import Proxy
from tests.support.servers import api_url

APP_PORTS = (8001, 8002)
NGINX_PORT = 8080
# With the seconds that each rests between steps, or the costly ones would take all the time.
DIRECT = [
    *[(RawCalls, 0)] * 4,
    *[(Holder, 0.1), (AsyncHolder, 0), (GraphRunner, 2)],
    *[(Sender, 0.6), (InboxWorker, 0), (Drainer, 0.3)],
    *[(StreamReader, 0.6), (Stopper, 0.8)],
]
OVER_HTTP = [
    *[(RawCalls, 1)] * 2,
    *[(Holder, 1.5), (AsyncGraphRunner, 0), (Sender, 1.5), (InboxWorker, 0)],
    *[(StreamReader, 1.5), (Stopper, 1.5)],
]


class Deployment:
    def __init__(self, database, scratch, logs):
        self._database = database
        self.app_servers = [
            AppServer(port, logs, database.app_server_settings(number))
            for number, port in enumerate(APP_PORTS)
        ]
        self.direct_workers, self.workers = [], []
        self.group_trap = GroupTrap(logs)
        self.proxy = Proxy(NGINX_PORT)
        self.connect = partial(over_http, api_url(self.proxy.port), _api_token())
        self._nginx = _nginx(scratch, logs)

    def __enter__(self):
        self._nginx.start()
        self.proxy.__enter__()
        return self

    def __exit__(self, *exc_info):
        self.proxy.__exit__(*exc_info)

    def start(self, directory, seed, only=None):
        """With workers of every role, or of only one."""
        worker = partial(WorkerProcess, directory, seed)
        self.direct_workers = [
            worker(role, rest=rest, **self._database.worker_settings(number + seed))
            for number, (role, rest) in enumerate(DIRECT)
            if only in (None, role)
        ]
        remote = [
            worker(role, self.connect, rest=rest)
            for role, rest in OVER_HTTP
            if only in (None, role)
        ]
        self.workers = self.direct_workers + remote
        for process in self.app_servers + self.workers:
            process.start()

    @property
    def direct_writers(self):
        """Those that lock rows often enough for a trap."""
        return [each for each in self.direct_workers if each.role not in (StreamReader, Stopper)]

    def stop_senders(self):
        for sender in [each for each in self.workers if each.role is Sender]:
            sender.kill()
            self.workers.remove(sender)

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
