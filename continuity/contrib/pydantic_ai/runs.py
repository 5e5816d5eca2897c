"""One run of an agent in a turn: which steps belong to it, and which a retry must not reuse."""

import asyncio
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ModelResponse, ModelRetry, RunContext, ToolCallPart
from pydantic_ai.exceptions import ToolRetriesExceeded, ToolRetryError

from continuity.concurrency.context import bound
from continuity.contrib.pydantic_ai.arguments import as_argument, conversation
from continuity.contrib.turns import OpenStep, enclosing_step_key, work_locals
from continuity.errors import ContinuityError
from continuity.inbox import Fail, RetryLater, Turn


@dataclass(eq=False)
class ToolCall:
    """A call of a tool, while it is validated or executed."""

    arguments: list[Any]
    steps: list[OpenStep] = field(default_factory=list)
    may_have_effects: bool = True
    """Becomes False once a function tool has returned without making a step."""


@dataclass
class _RunSlot:
    """A run's position among the runs with the same agent and conversation."""

    deps: object
    is_free: bool = False


current_run: ContextVar["DurableRun | None"] = ContextVar(
    "continuity_pydantic_ai_run", default=None
)
current_call: ContextVar[ToolCall | None] = ContextVar("continuity_pydantic_ai_call", default=None)


class DurableRun:
    def __init__(self, turn: Turn, scope: str = "") -> None:
        self.turn = turn
        self.scope = scope
        """An argument of each of the run's steps, so that two runs never swap results."""
        self.beginning = asyncio.Lock()
        """Held while one of the run's steps is looked up."""
        self._failure: BaseException | None = None
        self._tentative: list[OpenStep] = []
        """The steps of the latest reply, the fully rejected replies before it, and validations."""
        self._refused: list[OpenStep] = []
        """The steps of those replies' tool calls that were refused and sent back to the model."""
        self._accepted: set[ToolCall] = set()
        """The latest reply's tool calls that have begun and have not been refused."""

    def fail(self, error: BaseException) -> None:
        self._failure = self._failure or error

    def fail_if_ours(self, error: BaseException) -> None:
        if BaseExceptionGroup("", [error]).subgroup((ContinuityError, Fail, RetryLater)):
            self.fail(error)

    def check(self) -> None:
        """A hook may have turned our error into text for the model. The run still has to fail."""
        if self._failure:
            raise self._failure

    def before_request(self) -> None:
        if self._accepted:
            self._tentative, self._refused, self._accepted = [], [], set()

    def add_reply(self, step: OpenStep) -> None:
        self._tentative.append(step)

    @contextmanager
    def in_call(self, ctx: RunContext[Any], part: ToolCallPart, executes: bool) -> Iterator[None]:
        call = ToolCall([*_as_sent(part), _equal_calls_before(ctx, part), ctx.tool_call_approved])
        if executes:
            self._accepted.add(call)
        try:
            with bound(current_call, call):
                yield
        except Exception as error:
            if _refuses(error, part):
                self._accepted.discard(call)
                self._refused += call.steps
            else:
                self.fail_if_ours(error)
            raise
        if not executes:
            self._tentative += call.steps

    async def forget_rejected(self) -> None:
        """Keeps a reply that a tool has acted on, because a new reply could decide otherwise."""
        is_acted_on = any(call.may_have_effects for call in self._accepted)
        for step in self._refused + ([] if is_acted_on else self._tentative):
            await step.aforget()


@contextmanager
def started(turn: Turn, agent_name: str, ctx: RunContext[Any]) -> Iterator[DurableRun]:
    """Numbers equal runs in the order in which they start, within the enclosing step or task."""
    outer, call = run_in(turn), current_call.get()
    caller = [outer.scope, call.arguments] if call and outer.scope else None
    given = [agent_name, conversation(ctx.messages), as_argument(ctx.prompt)]
    start = [enclosing_step_key(turn), caller, *given]
    digest = hashlib.sha256(json.dumps(start, sort_keys=True).encode()).hexdigest()
    slots = work_locals(turn).setdefault("pydantic_ai_slots", {})
    number, slot = _take_slot(slots.setdefault(digest, []), ctx.deps)
    try:
        with (
            bound(current_run, run := DurableRun(turn, f"{digest} {number}")),
            bound(current_call, None),
        ):
            yield run
    except Exception:
        # If the handler tries the run again, that try must record its steps under the same number,
        # where the next attempt's first try will look for them.
        slot.is_free = True
        raise


def run_in(turn: Turn) -> DurableRun:
    """The current run, or a new one: a workspace's operations can happen outside a run."""
    run = current_run.get()
    return run if run and run.turn is turn else DurableRun(turn)


def _take_slot(slots: list[_RunSlot], deps: object) -> tuple[int, _RunSlot]:
    for number, slot in enumerate(slots):
        if slot.is_free and (slot.deps is deps or (slot.deps == deps) is True):
            slot.is_free = False
            return number, slot
    slots.append(slot := _RunSlot(deps))
    return len(slots) - 1, slot


def _as_sent(part: ToolCallPart) -> list[Any]:
    """The call as the model sent it. Validation may add a changing default, or mask a secret."""
    return [part.tool_name, as_argument(part.args_as_dict())]


def _equal_calls_before(ctx: RunContext[Any], part: ToolCallPart) -> int:
    """The equal calls of one reply run in parallel, and may start in any order."""
    reply = next((each for each in reversed(ctx.messages) if isinstance(each, ModelResponse)), None)
    sent = _as_sent(part)
    calls = reply.tool_calls if reply else []
    ids = [each.tool_call_id for each in calls if _as_sent(each) == sent]
    return ids.index(part.tool_call_id) if part.tool_call_id in ids else 0


def _refuses(error: Exception, part: ToolCallPart) -> bool:
    if isinstance(error, ToolRetriesExceeded):
        # With another name, the error comes from an agent that the tool ran.
        return error.tool_name == part.tool_name
    return isinstance(error, ModelRetry | ToolRetryError | ValidationError)
