"""An ADK agent whose model calls a tool that counts, and then replies."""

import inspect
import itertools

from google.adk import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai.types import Content, ModelContent, Part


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


class Model(BaseLlm):
    """`script(request)` gives a text, a list of parts, or a list of responses, or an awaitable."""

    model: str = "scripted"
    script: object
    requests: list = []

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        if inspect.isawaitable(reply := self.script(llm_request)):
            reply = await reply
        if isinstance(reply, str):
            reply = [Part(text=reply)]
        if isinstance(reply[0], Part):
            if stream:
                yield LlmResponse(content=ModelContent("..."), partial=True)
            reply = [LlmResponse(content=Content(role="model", parts=reply), finish_reason="STOP")]
        for response in reply:
            if isinstance(response, Exception):
                raise response
            yield response


def call(name, **args):
    return Part.from_function_call(name=name, args=args)


def has_result(request):
    parts = [part for each in request.contents for part in each.parts]
    return [each for each in parts if "INSTRUCTION" not in (each.text or "")][-1].function_response


def never_repeating(first=None):
    """A model that never repeats a text. Its first reply is `first(n)`, with a new n each time."""

    def script(request):
        number = next(numbers)
        return first(number) if first and not has_result(request) else f"text {number}"

    numbers = itertools.count(1)
    return Model(script=script)
