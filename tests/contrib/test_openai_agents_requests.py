"""run_turn() beside the plain Runner, on OpenAI's own client. The transport opens no socket."""

import asyncio
import json
import re

import httpx2
import pytest
from agents import Agent, ModelSettings, OpenAIProvider, RunConfig, Runner, SQLiteSession
from openai import AsyncOpenAI

from continuity.contrib.openai_agents import run_turn
from tests.contrib.scripted_openai import attempted
from tests.contrib.sessions import IDENTITY, chat

CALL = {"name": "clerk", "arguments": '{"input": "7"}'}


def response_events(number):
    text = {"type": "output_text", "text": f"reply {number}", "annotations": []}
    last = {"type": "message", "role": "assistant", "status": "completed", "content": [text]}
    if number == 1:
        last = {"type": "function_call", "call_id": "call_1", **CALL}
    thought = {"type": "reasoning", "summary": [], "encrypted_content": f"secret {number}"}
    output = [{"id": f"rs_{number}", **thought}, {"id": f"item_{number}", "novel": 1, **last}]
    usage = {"input_tokens": 5, "output_tokens": number, "total_tokens": 5 + number}
    usage["input_tokens_details"] = {"cached_tokens": 2}
    response = {"id": f"resp_{number}", "status": "completed", "output": output, "usage": usage}
    deltas = [{"type": "response.output_text.delta", "delta": each} for each in text["text"]]
    return response, [*deltas * (number > 1), {"type": "response.completed", "response": response}]


def completion_events(number):
    message = {"role": "assistant", "content": f"reply {number}"}
    if number == 1:
        call = {"index": 0, "id": "call_1", "type": "function", "function": CALL}
        message = {"role": "assistant", "tool_calls": [call]}
    usage = {"prompt_tokens": 5, "completion_tokens": number, "total_tokens": 5 + number}
    common = {"id": f"chat_{number}", "created": 0, "model": "any", "usage": usage}
    choice = {"index": 0, "finish_reason": "stop"}
    chunk = {**common, "choices": [{**choice, "delta": message}]}
    return {**common, "choices": [{**choice, "message": message}]}, [chunk]


class Service:
    def __init__(self, use_responses):
        def answer(request):
            # The inner run has no session, and so a random key for the prompt cache.
            self.requests.append(body := json.loads(re.sub(rb":run:\w+", b"", request.content)))
            whole, events = (response_events if use_responses else completion_events)(
                len(self.requests)
            )
            if not body.get("stream"):
                return httpx2.Response(200, json=whole)
            return httpx2.Response(200, text="".join(f"data: {json.dumps(e)}\n\n" for e in events))

        self.requests = []
        http = httpx2.AsyncClient(transport=httpx2.MockTransport(answer), trust_env=False)
        client = AsyncOpenAI(api_key="unused", http_client=http)
        provider = OpenAIProvider(openai_client=client, use_responses=use_responses)
        self.config = RunConfig(model_provider=provider, tracing_disabled=True)


def summary(result, events):
    usage = result.context_wrapper.usage
    raw = [each.data for each in events if each.type == "raw_response_event"]
    return {
        "output": result.final_output,
        "items": result.to_input_list(),
        "ids": [each.response_id for each in result.raw_responses],
        "usage": (usage.requests, usage.total_tokens, usage.input_tokens_details.cached_tokens),
        "text": "".join(each.delta for each in raw if each.type == "response.output_text.delta"),
        "events": [each.name for each in events if each.type == "run_item_stream_event"],
    }


@pytest.mark.parametrize("is_streamed", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("use_responses", [True, False], ids=["responses", "chat completions"])
@pytest.mark.parametrize(
    "options",
    [{}, {"model": "gpt-6-sol"}, {"model": "gpt-5", "model_settings": ModelSettings(top_p=0.5)}],
    ids=["default model", "default settings", "own settings"],
)
def test_run_turn_makes_the_same_requests_and_results_as_the_plain_runner(
    store, is_streamed, use_responses, options
):
    async def plain():
        session = SQLiteSession(IDENTITY)
        run = {"run_config": theirs.config, "session": session}
        if is_streamed:
            result = Runner.run_streamed(agent, "help", **run)
            events = [each async for each in result.stream_events()]
        else:
            result, events = await Runner.run(agent, "help", **run), []
        items = await session.get_items()
        session.close()
        return summary(result, events), items

    async def handle(turn):
        events = []
        on_stream = events.append if is_streamed else None
        result = await run_turn(agent, turn, "help", run_config=ours.config, on_stream=on_stream)
        summaries.append(summary(result, events))

    clerk = Agent("clerk", model="gpt-5-mini")
    agent = Agent("assistant", tools=[clerk.as_tool("clerk", "")], **options)
    theirs, ours, summaries = Service(use_responses), Service(use_responses), []
    expected, items = asyncio.run(plain())
    assert attempted(store, handle, failing=1)[1] == []
    assert ours.requests == theirs.requests
    assert summaries == [expected, expected]
    assert asyncio.run(chat(store).get_items()) == items
