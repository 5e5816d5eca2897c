"""Adds to a reply what a graph's models and nodes say, inside their tasks."""

from typing import Any, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import LLMResult
from langchain_core.runnables.config import set_config_context
from langgraph.constants import START, TAG_NOSTREAM

from continuity.contrib.chat.parts import ToolCall
from continuity.contrib.chat.run_reply import RunReply
from continuity.contrib.langgraph.chat.messages import calls_in, messages_in, prose_in
from continuity.contrib.langgraph.runs.tasks import NAMESPACE


class _Node(NamedTuple):
    metadata: dict[str, Any]
    position: int
    """The reply's position when the node began."""
    old: set[str]
    """The ids of the messages in its input."""


class ReplyForwarder(BaseCallbackHandler):
    run_inline = raise_error = True

    def __init__(self, reply: RunReply) -> None:
        self._reply = reply
        self._nodes: dict[UUID, _Node] = {}
        self._speaking: set[UUID] = set()
        self._streamed: set[str] = set()
        self.speaker: str | None = None
        """The root graph's node that streamed last."""

    def on_token(self, token: BaseMessage, metadata: dict[str, Any]) -> None:
        self.speaker = metadata.get(NAMESPACE, "").partition(":")[0] or None
        self._reply.add(*prose_in(token))

    def on_chat_model_start(self, *_: Any, run_id: UUID, tags: Any = None, **details: Any) -> None:
        if TAG_NOSTREAM not in (tags or ()):
            self._speaking.add(run_id)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if run_id in self._speaking:
            self._streamed |= {each.text for group in response.generations for each in group}

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, metadata: Any = None, **details: Any
    ) -> None:
        is_task = any(tag.startswith("graph:step:") for tag in details.get("tags") or ())
        if is_task and details.get("name") == (metadata or {}).get("langgraph_node") != START:
            old = {each.id for each in messages_in(inputs) if each.id}
            self._nodes[run_id] = _Node(metadata, self._reply.position, old)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **details: Any) -> None:
        if node := self._nodes.pop(run_id, None):
            # In the node's context, chunks are stored with its writes for a retry that skips it.
            with set_config_context({"metadata": node.metadata}) as context:
                context.run(self._add_output, node, outputs)

    def _add_output(self, node: _Node, outputs: Any) -> None:
        # A node that runs a subgraph returns again what the subgraph's nodes have added.
        inner = self._reply.since(node.position)
        calls = [(each.id, each.name) for each in inner.parts if isinstance(each, ToolCall)]
        for message in (each for each in messages_in(outputs) if each.id not in node.old):
            is_said = message.text in self._streamed or message.text in inner.text
            if isinstance(message, AIMessage) and not is_said:
                self._reply.add(*prose_in(message))
            for change in calls_in(message):
                if not isinstance(change, ToolCall) or (change.id, change.name) not in calls:
                    self._reply.add(change)
