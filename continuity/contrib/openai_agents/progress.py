"""What a run and the runs inside its tools have done in this attempt.

The SDK gives the model a tool's exception as text. After a step that raised, nobody knows whether
its effect happened, so the model would report a guess, or try again under another key. The run
therefore ends there, and the next attempt repeats the step.
"""

import asyncio
import threading
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents import Agent, Model

from continuity.concurrency.latch import Latch
from continuity.contrib.turns import OpenStep
from continuity.inbox import Turn


@dataclass(eq=False)
class ModelCall:
    progress: "RunProgress"
    agent: Agent[Any]
    model: Model
    depth: int
    """0 in the handler's run, 1 in a run that one of its tools started, and so on."""
    task: object
    is_running: bool = False
    error: BaseException | None = None


# The Runner calls the input filter, and then the model, in one context. Tools inherit it.
current_call: ContextVar[ModelCall | None] = ContextVar("continuity_model_call", default=None)


def depth_of_caller() -> int:
    """Each tool runs in its own task, so a call from another task belongs to an outer run."""
    if (call := current_call.get()) is None:
        return 0
    return call.depth if call.task is asyncio.current_task() else call.depth + 1


class RunProgress:
    def __init__(self, turn: Turn, has_input: Latch) -> None:
        self.turn = turn
        self.has_input = has_input
        """Set at the first call of a model. The session has the run's input by then."""
        self._failure: Exception | None = None
        """Once this is set, no model is called and no step begins."""
        self._calls: list[ModelCall] = []
        self._tool_steps: list[tuple[int, OpenStep]] = []
        self._answer: OpenStep | None = None
        """The outermost run's latest reply, if it calls no tool."""
        self._unused: list[OpenStep] = []
        """The other replies since the outermost run's latest call. Emptied when a step begins."""
        self._lock = threading.Lock()

    def begin_call(self, agent: Agent[Any], model: Model) -> None:
        self.check(depth := depth_of_caller())
        if depth == 0:
            self._answer, self._unused = None, []
        self._calls.append(call := ModelCall(self, agent, model, depth, asyncio.current_task()))
        current_call.set(call)

    def add_reply(self, call: ModelCall, step: OpenStep, *, calls_tools: bool) -> None:
        if call.depth == 0 and not calls_tools:
            self._answer = step
        else:
            self._unused.append(step)

    def watch(self, step: OpenStep) -> None:
        """Notes a tool's step. Sync tools call this from their own threads."""
        if (call := current_call.get()) and call.is_running:
            return
        with self._lock:
            if self._failure:
                raise self._failure
            self._unused = []
            self._tool_steps.append((call.depth if call else 0, step))

    def check(self, depth: int) -> None:
        """Raises any error that must end a run at this depth. The run's tools have returned."""
        latest = {step.identity: (at, step) for at, step in self._tool_steps.copy()}
        errors = [step.error for at, step in latest.values() if at >= depth]
        errors += [call.error for call in self._calls if call.depth > depth]
        if error := self._failure or next(filter(None, errors), None):
            raise self.fail(error)

    def fail(self, error: BaseException) -> Exception:
        """Notes a failure, and returns the run's first failure."""
        if not isinstance(error, Exception):
            error = RuntimeError("A tool was cut short during a step or a call of a model.")
        with self._lock:
            self._failure = self._failure or error
            return self._failure

    async def end(self, error: BaseException, *, is_rejection: bool) -> None:
        """Forgets rejected replies, unless a step acted on them: a new reply could differ."""
        is_own = self._failure is not None
        self.fail(error)
        if is_rejection and not is_own:
            for step in filter(None, [self._answer, *reversed(self._unused)]):
                await step.aforget()
