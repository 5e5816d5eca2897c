"""The two plugins that run_turn() puts around a runner's own, on a copy of that runner."""

import copy
from contextvars import ContextVar
from typing import Any

from google.adk.agents import BaseAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.plugins import BasePlugin, PluginManager
from google.adk.runners import Runner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.tool_context import ToolContext

from continuity.concurrency.latch import Latch
from continuity.contrib.adk.question_ids import QuestionIds
from continuity.contrib.adk.replies import Replies
from continuity.contrib.adk.summaries import RecordingSummarizer
from continuity.contrib.turns import Journal, enclosing_journal
from continuity.contrib.verdicts import Verdict, verdict_in
from continuity.inbox import Turn

# ADK runs each call of a tool in a task of its own.
_tool_journal: ContextVar[Journal | None] = ContextVar("continuity_adk_tool", default=None)


class Recorder(BasePlugin):
    """The first plugin, so that it sees requests and replies before another plugin changes them."""

    def __init__(self, turn: Turn, runner: Runner, has_input: Latch) -> None:
        super().__init__("continuity_recorder")
        self.replies = Replies(turn)
        self.journal = Journal(enclosing_journal(turn), scope="")
        self._has_input = has_input
        self._verdict: Verdict | None = None
        self._question_ids = QuestionIds(turn)
        self._replayer = _Replayer(self.replies)
        self.runner = copy.copy(runner)
        self.runner.plugin_manager = self._around(runner.plugin_manager.plugins)
        config = runner.app.events_compaction_config
        self._summarizer = RecordingSummarizer(turn, config.summarizer if config else None)
        self._summarizer.offer(runner.agent)
        if config:
            config = config.model_copy(update={"summarizer": self._summarizer})
            self.runner.app = runner.app.model_copy(update={"events_compaction_config": config})

    def current_journal(self) -> Journal:
        of_tool = _tool_journal.get()
        return of_tool if of_tool and self.journal in of_tool.lineage() else self.journal

    def check(self) -> None:
        """ADK or a callback may have turned a Fail or a RetryLater into text for the model."""
        if self._verdict:
            raise self._verdict

    async def before_run_callback(self, **others: Any) -> None:
        self._has_input.set()

    async def before_agent_callback(self, *, agent: BaseAgent, **others: Any) -> None:
        self._summarizer.offer(agent)

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> None:
        self.check()
        for name, tool in llm_request.tools_dict.items():
            if isinstance(tool, AgentTool) and not tool.include_plugins:
                llm_request.tools_dict[name] = self._recorded(tool)
        await self.replies.prepare(callback_context, llm_request)

    async def after_model_callback(
        self, *, callback_context: CallbackContext, llm_response: LlmResponse
    ) -> None:
        self.replies.receive(callback_context, llm_response)

    async def on_model_error_callback(
        self, *, callback_context: CallbackContext, error: Exception, **others: Any
    ) -> None:
        self._note_verdict_in(error)
        self.replies.fail(callback_context)

    async def on_tool_error_callback(self, *, error: Exception, **others: Any) -> None:
        self._note_verdict_in(error)

    async def on_agent_error_callback(self, *, error: Exception, **others: Any) -> None:
        self._note_verdict_in(error)

    async def on_event_callback(self, *, event: Event, **others: Any) -> None:
        await self.replies.accept(event)
        await self._question_ids.restore(event)

    async def after_agent_callback(
        self, *, callback_context: CallbackContext, **others: Any
    ) -> None:
        await self.replies.finish(callback_context)

    async def before_tool_callback(self, *, tool_context: ToolContext, **others: Any) -> None:
        """Gives each parallel agent, and each repeated call in one reply, its own step counter.

        Equal steps are numbered in the order in which they begin, and parallel work has no order.
        """
        agent = tool_context.agent_name if tool_context.branch else ""
        repeat, outer = _equal_calls_before(tool_context), self.current_journal()
        if agent or repeat:
            _tool_journal.set(Journal(outer, f"{outer.scope}/{agent}/{repeat}"))

    def _note_verdict_in(self, error: Exception) -> None:
        self._verdict = self._verdict or verdict_in(error)

    def _around(self, plugins: list[BasePlugin]) -> PluginManager:
        return PluginManager([self, *plugins, self._replayer])

    def _recorded(self, tool: AgentTool) -> AgentTool:
        """Copies an agent tool that excludes plugins, so that its agent runs with only ours."""

        async def run_async(*, args: dict[str, Any], tool_context: ToolContext) -> Any:
            invocation = tool_context.get_invocation_context()
            invocation.plugin_manager = self._around([])
            context = ToolContext(
                invocation,
                event_actions=tool_context.actions,
                function_call_id=tool_context.function_call_id,
                tool_confirmation=tool_context.tool_confirmation,
            )
            return await type(tool).run_async(copied, args=args, tool_context=context)

        copied = copy.copy(tool)
        vars(copied).update(include_plugins=True, run_async=run_async)
        return copied


class _Replayer(BasePlugin):
    """The last plugin, because ADK calls no further plugin once a reply has been supplied."""

    def __init__(self, replies: Replies) -> None:
        super().__init__("continuity_replayer")
        self._replies = replies

    async def before_model_callback(
        self, *, callback_context: CallbackContext, llm_request: LlmRequest
    ) -> LlmResponse | None:
        return await self._replies.replay(callback_context, llm_request)


def _equal_calls_before(context: ToolContext) -> int:
    for event in reversed(context.session.events):
        calls = event.get_function_calls()
        for at, call in enumerate(calls):
            if call.id == context.function_call_id:
                return sum((each.name, each.args) == (call.name, call.args) for each in calls[:at])
    return 0
