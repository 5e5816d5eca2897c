"""Gives on_stream the tokens of chat models, inside the task that asks the model.

graph.stream() yields tokens outside their task, so a retry that skips the task would lack them.
"""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.constants import TAG_NOSTREAM

T = TypeVar("T")
OnStream = Callable[[BaseMessage, dict[str, Any]], object]


class TokenForwarder(BaseCallbackHandler):
    run_inline = raise_error = True
    ignore_chain = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self, on_stream: OnStream) -> None:
        self._on_stream = on_stream
        self._metadata: dict[UUID, dict[str, Any]] = {}
        self._has_streamed: set[UUID] = set()

    def tap_output_iter(self, run_id: UUID, output: T) -> T:
        """A model's invoke() streams if one of its handlers has these two methods."""
        return output

    tap_output_aiter = tap_output_iter

    def on_chat_model_start(
        self,
        *_: Any,
        run_id: UUID,
        tags: list[str] | None = None,
        metadata: dict[str, Any] | None = None,
        **details: Any,
    ) -> None:
        if TAG_NOSTREAM not in (tags or ()):
            self._metadata[run_id] = metadata or {}

    def on_llm_new_token(self, *_: Any, run_id: UUID, chunk: Any = None, **details: Any) -> None:
        if run_id in self._metadata and isinstance(chunk, ChatGeneration):
            self._has_streamed.add(run_id)
            self._on_stream(chunk.message, self._metadata[run_id])

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if run_id in self._metadata and run_id not in self._has_streamed:
            replies = (each for group in response.generations for each in group)
            if isinstance(reply := next(replies, None), ChatGeneration):
                self._on_stream(reply.message, self._metadata[run_id])
