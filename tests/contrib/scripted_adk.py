"""An ADK agent whose model calls a tool that counts, and then replies."""

from google.adk import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import ModelContent, Part


def texts_in(contents_or_events):
    contents = (getattr(each, "content", each) for each in contents_or_events)
    return [part.text for each in contents if each for part in each.parts if part.text]


def counting_agent(while_thinking=None):
    def count(tool_context) -> dict:
        """Counts."""
        for key in ("own", "app:all", "user:mine", "temp:gone"):
            tool_context.state[key] = tool_context.state.get(key, 0) + 1
        return {}

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            if while_thinking:
                await while_thinking()
            part = Part.from_function_call(name="count", args={})
            if llm_request.contents[-1].parts[0].function_response:
                part = Part(text=f"re {texts_in(llm_request.contents)[-1]}")
            yield LlmResponse(content=ModelContent([part]))

    return Agent(name="assistant", model=Scripted(model="scripted"), tools=[count])
