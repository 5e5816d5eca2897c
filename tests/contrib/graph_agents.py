"""LangGraph's prebuilt agent, on a model that is a function of the messages."""

import warnings
from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.prebuilt import create_react_agent
from langgraph.warnings import LangGraphDeprecatedSinceV10


class Scripted(BaseChatModel):
    reply: Callable
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self.reply(messages))])


def agent(reply, tools, saver, model=Scripted, **options):
    with warnings.catch_warnings():
        # Its successor is in the package langchain, and is made of the same parts.
        warnings.simplefilter("ignore", LangGraphDeprecatedSinceV10)
        return create_react_agent(model(reply=reply), tools, checkpointer=saver, **options)
