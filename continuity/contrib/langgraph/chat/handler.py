"""Runs a graph for a chat's message."""

import asyncio
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command, StateSnapshot

from continuity.contrib import naming
from continuity.contrib.chat import ids
from continuity.contrib.chat.parts import DECLINED, ToolUpdate, as_dicts
from continuity.contrib.chat.run_reply import RunReply
from continuity.contrib.chat.transcript import History
from continuity.contrib.langgraph.chat import approvals
from continuity.contrib.langgraph.chat.forwarding import ReplyForwarder
from continuity.contrib.langgraph.chat.messages import chat_in, messages_in
from continuity.contrib.langgraph.runs.states import Graph
from continuity.contrib.langgraph.turns import arun_turn, saver_of
from continuity.contrib.turns import checked_turn, unique_message_id
from continuity.inbox import Turn
from continuity.protocol import validation


async def chat_turn(
    graph: Graph, turn: Turn, config: RunnableConfig | None = None, **options: Any
) -> None:
    """Runs the graph on the turn's message, and streams its reply."""
    thread = _thread_of(graph, checked_turn(turn).identity)
    # An earlier attempt's checkpoints are committed, so a step keeps what was waiting at first.
    waiting = await turn.astep("continuity: approvals", lambda key: _waiting(graph, thread))
    reply = RunReply(turn, waiting["reply"])
    if reply.is_resumed and not reply.answers:
        return
    by_task: dict[str, dict[str, str | None]] = {}
    given = (
        _answers(reply, waiting, by_task) if reply.is_resumed else _question(turn, reply, waiting)
    )
    forwarder = ReplyForwarder(reply)
    ours: RunnableConfig = {"callbacks": [forwarder], "configurable": {approvals.ANSWERS: by_task}}
    async with turn.until_interrupted():
        config = merge_configs(config, ours)
        await arun_turn(graph, turn, given, config, on_stream=forwarder.on_token, **options)
        interrupts = (await graph.aget_state(thread)).interrupts
        reply.add(*approvals.as_changes(interrupts, reply.whole))
        return
    state = await graph.aget_state(thread)
    # Nothing may come between a call and its result, which the next message adds.
    if (text := reply.text_missing_from(chat_in(state))) and not _unanswered_calls(state):
        said = {"messages": [AIMessage(text)]}
        await graph.aupdate_state(thread, said, as_node=forwarder.speaker)


def chat_history(graph: Graph) -> History:
    """For chat_urls(), with the graph that the handler runs."""
    saver_of(graph)
    return lambda identity: as_dicts(chat_in(graph.get_state(_thread_of(graph, identity))))


def _thread_of(graph: Graph, identity: str) -> RunnableConfig:
    saver = saver_of(graph)
    thread_id = naming.id_from(identity, saver._prefix)
    if thread_id is None or saver.identity(thread_id) != identity:
        raise validation.invalid(
            "identity", f"must come from saver.identity(), unlike {identity!r}"
        )
    return {"configurable": {"thread_id": thread_id}}


async def _waiting(graph: Graph, thread: RunnableConfig) -> dict[str, Any]:
    state = await graph.aget_state(thread)
    if not state.interrupts:
        return {"reply": []}
    return {
        "reply": as_dicts((await asyncio.to_thread(chat_in, state))[-1:]),
        "tasks": {each.id: approvals.task_of(each) for each in state.interrupts},
        "unanswered": _unanswered_calls(state),
    }


def _unanswered_calls(state: StateSnapshot) -> list[str]:
    calls: list[str] = []
    for message in messages_in(state.values):
        if isinstance(message, AIMessage):
            calls = [each["id"] or "" for each in message.tool_calls]
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            calls.remove(message.tool_call_id)
    return calls


def _question(turn: Turn, reply: RunReply, waiting: dict[str, Any]) -> dict[str, Any]:
    # With an id, a failed message that is retried later does not add its results again.
    declined = [
        ToolMessage(DECLINED, tool_call_id=call.id, name=call.name, id=call.approval_id)
        for call, _ in reply.answers
        if call.id in waiting["unanswered"]
    ]
    # With the browser's id, add_messages() would let the user replace any message.
    own_id, marked = unique_message_id(turn.message), {ids.MARK: reply.mark}
    question = HumanMessage(reply.question, id=own_id, response_metadata=marked)
    return {"messages": [*declined, question]}


def _answers(
    reply: RunReply, waiting: dict[str, Any], by_task: dict[str, dict[str, str | None]]
) -> Command[Any]:
    for call, answer in reply.answers:
        if task := waiting["tasks"][call.approval_id]:
            by_task.setdefault(task, {})[call.id] = None if answer.approved else answer.refusal
        else:
            reply.add(ToolUpdate(call.id, "done", True))
    return Command(resume={call.approval_id: answer.approved for call, answer in reply.answers})
