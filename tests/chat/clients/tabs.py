"""Browser tabs that run the makers' clients under Node."""

import json
import os
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest

from tests.support.concurrency import eventually
from tests.support.servers import program

HERE = Path(__file__).parent
CLIENTS = "ai6", "ai7", "ag-ui"
NODE_FOR_AI7 = 22


def require(is_there, what):
    assert is_there or not os.environ.get("CI"), f"CI must install {what}"
    if not is_there:
        pytest.skip(f"This needs {what}.")


@contextmanager
def node():
    """Yields a function that opens a tab."""

    def call(*message):
        process.stdin.write(json.dumps(message) + "\n")
        process.stdin.flush()
        reply = json.loads(process.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def open_tab(client, *arguments):
        require(client != "ai7" or major >= NODE_FOR_AI7, f"Node {NODE_FOR_AI7}")
        call(name := uuid4().hex, "open", client, *arguments)
        return Tab(partial(call, name))

    binary = program("node")
    require((HERE / "node_modules").exists(), f"`npm ci` in {HERE}")
    major = int(subprocess.check_output([binary, "--version"], text=True)[1:].split(".")[0])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([binary, HERE / "driver.mjs"], **pipes) as process:
        yield open_tab


class Tab:
    """Has the calls of driver.mjs: send, answer, stop, repeat, forge, regenerate, errors, close."""

    def __init__(self, call):
        self._call = call

    def __getattr__(self, name):
        return partial(self._call, name)

    def until(self, condition):
        """The messages, once they meet the condition."""
        try:
            eventually(lambda: condition(self.view()))
        except AssertionError:
            pytest.fail(f"The tab shows {self.view()}, after the errors {self.errors()}.")
        return self.view()["messages"]

    def shows(self, *last):
        """Waits until the tab is idle, and these are its last messages."""
        return self.until(lambda v: not v["is_busy"] and v["messages"][-len(last) :] == list(last))

    def streams(self, *last):
        return self.until(lambda v: v["is_busy"] and v["messages"][-len(last) :] == list(last))

    def idle(self):
        return self.until(lambda view: not view["is_busy"])
