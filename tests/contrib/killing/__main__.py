"""python -m tests.contrib.killing MODULE store|client FUNCTION [ARGUMENT...]"""

import itertools
import os
import signal
import sys
import traceback
from importlib import import_module

import django

django.setup()

from continuity import testing  # noqa: E402
from continuity.client import ContinuityClient  # noqa: E402
from continuity.protocol.calls import backend_of  # noqa: E402
from continuity.store import ContinuityStore  # noqa: E402
from tests.contrib.killing import log  # noqa: E402

# These operations store nothing that a retry reads, so a kill after one adds no new case.
READS = "Load", "Resolve", "ListPage", "BeginStep", "NoteSteps", "GetMessage", "Append"


def make_writes_points(backend):
    def run(self, operation):
        if (name := type(operation).__name__).startswith(READS):
            return real_run(self, operation)
        replies_before = len(log.read("reply"))
        result = real_run(self, operation)
        # The LangGraph tasks whose writes the operation has stored.
        tasks = [operation.task] if hasattr(operation, "task") else getattr(operation, "tasks", ())
        paths = [task.path for task in tasks]
        log.point("write", operation=name, replies_before=replies_before, tasks=paths)
        return result

    kind = type(backend_of(backend))
    real_run, kind.run = kind.run, run


def is_killed_while_draining(inbox, at):
    if (pid := os.fork()) == 0:
        try:
            log.kill_at(at)
            inbox.drain()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL), code
    return code != 0


def run_chat(scenario, at):
    """Runs two turns, and kills the second at point number `at`, if it has that many points."""
    chat, inbox, (first, second) = f"chat{at}", scenario.inbox, scenario.questions
    log.clear()
    scenario.ask(chat, first)
    assert inbox.drain() == 1
    message = scenario.ask(chat, second)
    log.write("forked")
    if is_killed_while_draining(inbox, at):
        log.write("killed", at=at)
    for lease in ContinuityStore().list_leases():
        testing.take_over(lease.identity)
    inbox.drain()
    ended = inbox.get(message.identity, message.message_id)
    assert ended.state == "done", f"The message is {ended.state}: {ended.error}"
    scenario.check(chat, ended.result)


def main(module, kind, function, *arguments):
    backend = ContinuityStore()
    if kind == "client":
        backend = ContinuityClient(os.environ["CONTINUITY_URL"], os.environ["CONTINUITY_TOKEN"])
    scenario = getattr(import_module(f"{__package__}.{module}"), function)(backend, *arguments)
    make_writes_points(backend)
    logs = []
    for at in itertools.count(1):
        try:
            run_chat(scenario, at)
        except AssertionError as error:
            error.add_note("\n".join([f"With a kill at point {at}:", *map(str, log.read())]))
            raise
        logs.append(log.read())
        if not log.read("killed"):
            break
    scenario.check_coverage(logs)
    print(at - 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
