"""Records a compaction's summary as a model's reply, because later replies depend on it."""

from typing import Any

from google.adk.agents import BaseAgent, LlmAgent
from google.adk.apps.base_events_summarizer import BaseEventsSummarizer
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.events import Event

from continuity.contrib.adk import conversation
from continuity.contrib.adk.document import as_event
from continuity.contrib.turns import begin_model_call, record_reply
from continuity.inbox import Turn


class RecordingSummarizer(BaseEventsSummarizer):
    def __init__(self, turn: Turn, summarizer: BaseEventsSummarizer | None) -> None:
        self._turn = turn
        self._summarizer = summarizer
        self._agent: LlmAgent | None = None

    def offer(self, agent: BaseAgent | object) -> None:
        """If the app has no summarizer, the model of the first LlmAgent writes the summaries."""
        if self._agent is None and isinstance(agent, LlmAgent):
            self._agent = agent

    async def maybe_summarize_events(self, *, events: list[Event]) -> Event | None:
        step = await begin_model_call(self._turn, {"summary": conversation.of_events(events)})
        if step.is_recorded:
            return _restored(step.result, events) if step.result else None
        try:
            summary = await self._summarize(events)
        except Exception:
            # ADK continues without a summary, so a retry must too.
            await record_reply(step, None)
            raise
        await record_reply(step, summary and _dumped(summary, events))
        return summary

    async def _summarize(self, events: list[Event]) -> Event | None:
        summarizer = self._summarizer
        if summarizer is None and self._agent:
            summarizer = LlmEventSummarizer(self._agent.canonical_model)
        if summarizer is None:
            raise ValueError("The compaction needs a summarizer, because no LlmAgent has run.")
        return await summarizer.maybe_summarize_events(events=events)


def _dumped(summary: Event, events: list[Event]) -> dict[str, Any]:
    """The summary, with how many events it omits at each end: a retry's events have other times."""
    dumped = {"event": conversation.as_plain_json(summary), "before": 0, "after": 0}
    if compaction := summary.actions.compaction:
        dumped["before"] = sum(each.timestamp < compaction.start_timestamp for each in events)
        dumped["after"] = sum(each.timestamp > compaction.end_timestamp for each in events)
    return dumped


def _restored(dumped: dict[str, Any], events: list[Event]) -> Event:
    summary = as_event({key: each for key, each in dumped["event"].items() if key != "timestamp"})
    times = sorted(each.timestamp for each in events)
    covered = times[dumped["before"] : len(times) - dumped["after"]]
    if covered and (compaction := summary.actions.compaction):
        compaction.start_timestamp, compaction.end_timestamp = covered[0], covered[-1]
    return summary
