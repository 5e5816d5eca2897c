"""Forks while it holds leases, and prints what it finds. Children exit as programs do."""

import asyncio
import json
import os
import stat
import sys
import threading
import time
from contextlib import suppress

import django
from django.db import connection

from continuity.client import ContinuityClient
from continuity.errors import ContinuityError


def report(findings):
    print(json.dumps(findings), file=reports, flush=True)


def sockets():
    found = set()
    for descriptor in range(3, 100):
        with suppress(OSError):
            if stat.S_ISSOCK((info := os.fstat(descriptor)).st_mode):
                found.add(info.st_ino)
    return found


def lease_of(backend, identity):
    return next(
        ("live" if x.live else "expired" for x in backend.list_leases(prefix=identity)), None
    )


async def hold_for_a_while(backend):
    async with backend.hold("child", ttl=1) as own:
        await own.asave(b"state")
        return "lost" if own.lost.wait(1.5) else "renewed"


def fork_inside_a_hold(backend):
    with backend.hold("parent", ttl=1.5) as agent:
        asyncio.run(agent.asave(b"starts the threads"))
        time.sleep(0.7)
        parents, driver = sockets(), connection.connection
        if not (child := os.fork()):
            report({"sockets shared": len(sockets() & parents)})
            try:
                agent.save(b"from the child")
            except ContinuityError as error:
                report({"child's save through the parent's hold": type(error).__name__})
            report({"child's own hold": asyncio.run(hold_for_a_while(backend))})
            sys.exit()
        os.waitpid(child, 0)
        agent.save(b"still the parent's")
        report({"parent's lease after the child left the block": lease_of(backend, "parent")})
        report({"parent's connection": "the same" if connection.connection is driver else "new"})


def die_and_leave_a_child(backend):
    with backend.hold("orphaned", ttl=1):
        if os.fork():
            os._exit(0)
        with backend.hold("child", ttl=1):
            time.sleep(1.5)
    report({"orphaned lease": lease_of(backend, "orphaned")})


def fork_beside_a_busy_thread(store):
    stop = threading.Event()

    def keep_writing():
        while not stop.wait(0.002):
            store.acquire_leases(["parent"], "worker")
            with store.fenced("fenced"):
                time.sleep(0.01)

    threading.Thread(target=keep_writing, daemon=True).start()
    written = 0
    for _ in range(20):
        time.sleep(0.01)
        if not (child := os.fork()):
            try:
                os._exit(0 if store.acquire_leases(["child"], "worker")["child"] else 1)
            finally:
                os._exit(1)
        written += os.waitpid(child, 0)[1] == 0
    stop.set()
    print(written, "children wrote")


if __name__ == "__main__":
    django.setup()
    from continuity.store import ContinuityStore

    if sys.argv[1:] == ["--busy"]:
        fork_beside_a_busy_thread(ContinuityStore())
        sys.exit()
    reading, writing = os.pipe()
    if os.fork():
        os.close(writing)
        with open(reading) as lines:
            print(json.dumps({k: v for line in lines for k, v in json.loads(line).items()}))
        sys.exit()
    with open(writing, "w") as reports:
        backend = ContinuityClient(*sys.argv[1:]) if sys.argv[1:] else ContinuityStore()
        fork_inside_a_hold(backend)
        die_and_leave_a_child(backend)
