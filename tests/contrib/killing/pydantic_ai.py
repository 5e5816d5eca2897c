import json

from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from tests.contrib.killing import log
from tests.contrib.killing.scenarios import Echo
from tests.contrib.pages import recipe


def echo(backend):
    async def reply(messages, info):
        log.point("reply")
        return ModelResponse([TextPart(f"re {messages[-1].parts[0].content}")])

    def texts(name):
        messages = json.loads(backend.load_current(f"pydantic:{name}").data)
        return [each["parts"][0]["content"] for each in messages]

    return Echo(*recipe("pydantic-ai.md", backend, agent=Agent(FunctionModel(reply))), texts)
