"""What on_stream gets for a recorded reply, beyond its plain text."""

from google.adk import Agent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.genai.types import Part

from continuity.contrib.openai_agents import replies
from tests.contrib.adk_chat import Chat
from tests.contrib.scripted_adk import Model


def test_the_agents_sdk_gets_a_recorded_refusal_and_reasoning_summary_as_deltas():
    output = [
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message", "id": "m", "content": [{"type": "refusal", "refusal": "No."}]},
    ]
    events = replies.to_events({"id": "1", "output": output, "usage": None, "decision": {}})
    assert [(each.type, each.delta) for each in events if each.type.endswith(".delta")] == [
        ("response.reasoning_summary_text.delta", "Hm."),
        ("response.refusal.delta", "No."),
    ]


def test_adk_gives_an_unstreamed_reply_a_partial_event_that_is_not_stored(store):
    async def forward(event):
        seen.append((event.partial, [(each.text, each.thought) for each in event.content.parts]))

    parts, seen = [Part(text="Hm.", thought=True), Part(text="Yes.")], []
    chat = Chat(store, Agent(name="assistant", model=Model(script=lambda request: parts)))
    chat.ask_and_fail_once(
        on_stream=forward, run_config=RunConfig(streaming_mode=StreamingMode.NONE)
    )
    said = [("Hm.", True), ("Yes.", None)]
    assert seen == [(True, said), (None, said)] * 2
    assert chat.texts == ["a", "Hm.", "Yes."]
