"""One exchange, as each framework's own types store it, reads the same."""

import asyncio
import json

import pytest
from agents import Agent as OpenAIAgent
from agents.items import MessageOutputItem, ReasoningItem, ToolCallItem
from google.adk.events import Event, EventActions
from google.genai import types
from google.genai import types as genai
from langchain_core import messages as langchain
from langchain_core.load import dumpd
from openai.types import chat, responses
from pydantic_ai import messages as pydantic_ai

from continuity.admin import exact_json
from continuity.admin.reading import conversation, message_lists
from continuity.contrib.adk import ContinuitySessionService
from continuity.contrib.openai_agents import ContinuitySession

QUESTION, ANSWER, ARGUMENTS = "Weather?\nIn Oslo.", "Rain.", {"city": "Oslo"}
EXCHANGE = [
    ("user", [("text", "", QUESTION)]),
    ("assistant", [("call", "look_up", '{\n  "city": "Oslo"\n}')]),
    ("tool", [("result", "", "wet")]),
    ("assistant", [("text", "", ANSWER)]),
]


def read(data):
    return list(map(conversation.shown, message_lists.find(exact_json.parse(data))[0].items))


def gist(data):
    def of(part):
        return part.kind, part.name if part.kind == "call" else "", part.text

    return [
        (each.role, [of(part) for part in each.parts if part.kind != "rest"]) for each in read(data)
    ]


def openai_chat():
    function = {"name": "look_up", "arguments": json.dumps(ARGUMENTS)}
    call = {"id": "c1", "type": "function", "function": function}
    return [
        chat.ChatCompletionUserMessageParam(
            role="user", content=[{"type": "text", "text": QUESTION}]
        ),
        chat.ChatCompletionMessage(role="assistant", tool_calls=[call]).model_dump(),
        chat.ChatCompletionToolMessageParam(role="tool", tool_call_id="c1", content="wet"),
        chat.ChatCompletionMessage(role="assistant", content=ANSWER).model_dump(),
    ]


def anthropic():
    call = {"type": "tool_use", "id": "c1", "name": "look_up", "input": ARGUMENTS}
    result = {"type": "tool_result", "tool_use_id": "c1"}
    return [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result | {"content": [{"type": "text", "text": "wet"}]}]},
        {"role": "assistant", "content": [{"type": "text", "text": ANSWER, "citations": None}]},
    ]


def mobkit():
    """MobKit's Rust runtime writes these messages. Its Python package has no types for them."""

    def assistant(kind, **data):
        return {"role": "block_assistant", "blocks": [{"block_type": kind, "data": data}]}

    result = {"tool_use_id": "c1", "content": "wet", "is_error": False}
    return [
        {"role": "user", "content": QUESTION, "created_at": "2026-01-01T09:00:00Z"},
        assistant("tool_use", id="c1", name="look_up", args=ARGUMENTS),
        {"role": "tool_results", "results": [result]},
        assistant("text", text=ANSWER),
    ]


def langchain_messages():
    call = {"id": "c1", "name": "look_up"}
    return [
        langchain.HumanMessage(QUESTION),
        langchain.AIMessage(
            [{"type": "tool_use", "input": ARGUMENTS, **call}],
            tool_calls=[{"args": ARGUMENTS, **call}],
        ),
        langchain.ToolMessage("wet", tool_call_id="c1"),
        langchain.AIMessage(ANSWER),
    ]


def pydantic_ai_json():
    request, response = pydantic_ai.ModelRequest, pydantic_ai.ModelResponse
    return pydantic_ai.ModelMessagesTypeAdapter.dump_json(
        [
            request([pydantic_ai.UserPromptPart(QUESTION)]),
            response([pydantic_ai.ToolCallPart("look_up", ARGUMENTS, "c1")]),
            request([pydantic_ai.ToolReturnPart("look_up", "wet", "c1")]),
            response([pydantic_ai.TextPart(ANSWER)]),
        ]
    ).decode()


SHAPES = {
    "OpenAI": lambda: json.dumps(openai_chat()),
    "under a key": lambda: json.dumps({"state": {"log": openai_chat(), "n": [1]}}, indent=2),
    "JSON lines": lambda: "".join(json.dumps(each) + "\r\n" for each in openai_chat()),
    "wrapped lines": lambda: "\n".join(json.dumps({"message": each}) for each in anthropic()),
    "Anthropic": lambda: json.dumps({"system": "Be brief.", "messages": anthropic()}),
    "MobKit": lambda: json.dumps({"version": 3, "id": "s", "messages": mobkit(), "metadata": {}}),
    "messages_to_dict": lambda: json.dumps(langchain.messages_to_dict(langchain_messages())),
    "dumpd": lambda: json.dumps(dumpd(langchain_messages())),
    "model_dump": lambda: json.dumps([each.model_dump() for each in langchain_messages()]),
    "Pydantic AI": pydantic_ai_json,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_usual_shape_reads_as_the_same_conversation(shape):
    assert gist(SHAPES[shape]().encode()) == EXCHANGE


def only_snapshot(store):
    (info,) = store.list_snapshots()
    return store.load_session_snapshot(info.session_id).data


def test_a_session_of_the_agents_sdk_reads_as_a_conversation(store):
    agent = OpenAIAgent(name="assistant")
    call = responses.ResponseFunctionToolCall(
        type="function_call", call_id="c1", name="look_up", arguments=json.dumps(ARGUMENTS)
    )
    text = {"type": "output_text", "text": ANSWER, "annotations": []}
    reply = responses.ResponseOutputMessage(
        type="message", id="m", role="assistant", status="completed", content=[text]
    )
    thought = responses.ResponseReasoningItem(
        type="reasoning", id="r", summary=[{"type": "summary_text", "text": "Done."}]
    )
    items = [
        {"role": "user", "content": QUESTION},
        ToolCallItem(agent, call).to_input_item(),
        {"type": "function_call_output", "call_id": "c1", "output": "wet"},
        MessageOutputItem(agent, reply).to_input_item(),
        ReasoningItem(agent, thought).to_input_item(),
        {"type": "web_search_call", "id": "w"},
    ]
    asyncio.run(ContinuitySession("s", backend=store).add_items(items))
    assert gist(only_snapshot(store)) == [
        *EXCHANGE,
        ("assistant", [("thinking", "", "Done.")]),
        ("assistant", [("unknown", "", '{\n  "type": "web_search_call",\n  "id": "w"\n}')]),
    ]


def test_a_session_of_adk_reads_as_a_conversation(store):
    call = genai.Part.from_function_call(name="look_up", args=ARGUMENTS)
    result = genai.Part.from_function_response(name="look_up", response={"sky": "wet"})
    events = [
        Event(author="user", content=genai.UserContent(QUESTION)),
        Event(author="forecaster", content=genai.ModelContent([call])),
        Event(author="forecaster", content=genai.UserContent([result])),
        Event(author="forecaster", content=genai.ModelContent(ANSWER)),
        Event(author="forecaster", actions=EventActions(state_delta={"mood": "glum"})),
    ]

    async def converse():
        service = ContinuitySessionService(backend=store)
        session = await service.create_session(app_name="app", user_id="u")
        for event in events:
            await service.append_event(session, event)

    asyncio.run(converse())
    result = ("tool", [("result", "", '{\n  "sky": "wet"\n}')])
    assert gist(only_snapshot(store)) == [*EXCHANGE[:2], result, EXCHANGE[3], ("assistant", [])]
    last = read(only_snapshot(store))[-1]
    assert (last.name, '"mood": "glum"' in last.parts[0].text) == ("forecaster", True)


def test_failures_instructions_and_reasoning_are_told_apart():
    failed = langchain.ToolMessage("No such city.", tool_call_id="c1", status="error")
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}]}
    messages = [["system", "Be brief."], failed.model_dump(), thought]
    assert gist(json.dumps(messages).encode()) == [
        ("system", [("system", "", "Be brief.")]),
        ("tool", [("error", "", "No such city.")]),
        ("assistant", [("thinking", "", "Hm.")]),
    ]


@pytest.mark.parametrize("said", [None, "Half an ans"])
def test_the_error_of_adks_model_is_a_part_of_its_message(said):
    content = said and types.Content(role="model", parts=[types.Part(text=said)])
    event = Event(author="support", content=content, error_code="SAFETY", error_message="Blocked.")
    parts = conversation.shown(event.model_dump(mode="json", exclude_none=True)).parts
    found = [(each.kind, each.name, each.text) for each in parts if each.kind != "rest"]
    assert found == [*[("text", "", said)] * bool(said), ("error", "SAFETY", "Blocked.")]
