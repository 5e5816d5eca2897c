"""The samples are written without the frameworks, so the frameworks have to agree with them."""

import asyncio

from langchain_core.messages import convert_to_messages
from pydantic_ai.messages import ModelMessagesTypeAdapter

from continuity.contrib.adk import ContinuitySessionService
from continuity.contrib.langgraph import ContinuitySaver
from continuity.contrib.openai_agents import ContinuitySession
from project.samples import frameworks
from project.samples.exchanges import ANSWER
from tests.support.admin import links_in, page_url


def test_each_frameworks_sample_reads_as_a_conversation_from_its_agents_page(admin):
    frameworks.load()
    for identity in ("langgraph:sample", *frameworks.SESSIONS):
        (link,) = links_in(admin.get(page_url(identity=identity)), "Read the latest")
        messages = [row["message"] for row in admin.get(link).context["viewer"]["chat"]["rows"]]
        assert [(each.role, each.parts[0].kind) for each in messages] == [
            ("user", "text"),
            ("assistant", "call"),
            ("tool", "result"),
            ("assistant", "text"),
        ], identity


def test_the_frameworks_load_their_samples(store):
    frameworks.load()
    checkpoint = ContinuitySaver().get({"configurable": {"thread_id": "sample"}})
    session = ContinuitySessionService(store).get_session(
        app_name="sample", user_id="customer", session_id="chat"
    )
    history = ModelMessagesTypeAdapter.validate_json(store.load_current("pydantic:sample").data)
    assert [
        convert_to_messages(checkpoint["channel_values"]["messages"])[-1].content,
        asyncio.run(ContinuitySession("sample", store).get_items())[-1]["content"],
        asyncio.run(session).events[-1].content.parts[0].text,
        history[-1].parts[0].content,
    ] == [ANSWER] * 4
