"""Runs async turns before, in and after a forked child, or under gevent's patches."""

import sys

if sys.argv[1] == "gevent":
    from gevent import monkey

    monkey.patch_all()

import asyncio
import os
import threading

import django
from asgiref.sync import sync_to_async

django.setup()

from continuity.inbox import Inbox  # noqa: E402
from continuity.store import ContinuityStore  # noqa: E402

inbox = Inbox(store := ContinuityStore())


@inbox.handler("", attempts=1)
async def handle(turn):
    await asyncio.sleep(0.05)
    await sync_to_async(store.max_fencing_token)()
    turn.save(await turn.aload() or b"state")
    if turn.identity == "worker":
        inbox.stop()


def work(identity):
    inbox.send(identity, b"", message_id="m")
    inbox.run() if identity == "worker" else inbox.drain(identity)
    message = inbox.get(identity, "m")
    print(message.error or message.state, flush=True)


work("first")
if sys.argv[1] == "gevent":
    threads = [threading.Thread(target=work, args=[name]) for name in ("second", "third")]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
else:
    if not (child := os.fork()):
        work("child")
        os._exit(0)
    os.waitpid(child, 0)
    work("parent")
work("worker")
