"""gunicorn --config deploy/gunicorn.py --bind 127.0.0.1:8001"""

from gunicorn.workers.gthread import ThreadWorker


class Worker(ThreadWorker):  # type: ignore[misc]
    """Refuses new connections while it finishes its requests, so that nginx tries the next server.

    gunicorn's own worker lets them queue for as long as a long poll lasts, and then resets them.
    """

    def set_accept_enabled(self, enabled: bool) -> None:
        super().set_accept_enabled(enabled)
        if not (enabled or self.alive):
            for listener in self.sockets:
                listener.close()


wsgi_app = "project.wsgi"
preload_app = True
workers = 2
worker_class = Worker
# A save that waits for a lock takes up a thread, and renewals must still get through.
threads = 8
# A URL with the longest ids and step name, percent-encoded, is over the default of 4094.
limit_request_line = 8190
# All of a user's gunicorns would share one socket, and a command could reach the wrong server.
control_socket_disable = True
