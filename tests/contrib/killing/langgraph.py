from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from continuity.contrib.langgraph import ContinuitySaver, arun_turn
from continuity.inbox import Inbox
from tests.contrib.graph_agents import agent
from tests.contrib.killing import ledger, log, model
from tests.contrib.killing.scenarios import Echo, Refunds
from tests.contrib.pages import examples_in, recipe


def echo(backend):
    def think(state):
        log.point("ran", node="think")
        return {}

    def reply(state):
        log.point("ran", node="reply")
        return {"messages": [("ai", f"re {state['messages'][-1].text}")]}

    def texts(name):
        return [
            m.text
            for m in graph.get_state({"configurable": {"thread_id": name}}).values["messages"]
        ]

    saver = ContinuitySaver(backend=backend)
    builder = StateGraph(MessagesState).add_sequence([think, reply]).add_edge(START, "think")
    graph = builder.compile(saver)
    return Echo(
        *recipe("langgraph.md", backend, saver=saver, graph=graph),
        texts,
        check_no_finished_node_ran_again,
    )


def refunds(backend, shape="agent"):
    """The manual's handler and tool. In "nested", an async handler has the agent as a subgraph."""

    def reply(messages):
        parts = model.reply(flat(messages))
        if isinstance(parts[0], model.Answer):
            return AIMessage(parts[0].text)
        calls = [{"name": "refund", "args": {"order": each.order}, "id": each.id} for each in parts]
        return AIMessage("", tool_calls=calls)

    def conversation(chat):
        return flat(graph.get_state({"configurable": {"thread_id": chat}}).values["messages"])

    async def handle(turn):
        result = await arun_turn(graph, turn, {"messages": [turn.message.data.decode()]})
        return result["messages"][-1].text.encode()

    exec(
        next(each for each in examples_in("langgraph.md") if "@tool" in each),
        page := {"pay": ledger.pay},
    )
    saver = ContinuitySaver(backend=backend)
    graph = agent(reply, [page["refund"]], saver if shape == "agent" else None)
    if shape == "nested":
        graph = (
            StateGraph(MessagesState)
            .add_node("agent", graph)
            .add_edge(START, "agent")
            .compile(saver)
        )
    inbox, ask = recipe("langgraph.md", backend, saver=saver, graph=graph)
    if shape == "nested":
        (inbox := Inbox(backend)).handler("langgraph:")(handle)
    return Refunds(inbox, ask, conversation)


def flat(messages):
    parts = []
    for each in messages:
        if each.type == "human":
            parts.append(model.Question(each.text))
        elif each.type == "tool":
            parts.append(model.Result(each.tool_call_id, each.text))
        else:
            calls = [model.Call(call["id"], call["args"]["order"]) for call in each.tool_calls]
            parts += calls or [model.Answer(each.text)]
    return parts


def check_no_finished_node_ran_again():
    entries = log.read()
    lines = []
    for each in entries[entries.index({"kind": "forked"}) :]:
        # A node has finished once its writes are stored. Their path ends with its name.
        lines += [f"finished {path.rpartition(' ')[2]}" for path in each.get("tasks", ())]
        lines += [f"ran {each['node']}"] if each["kind"] == "ran" else []
    for node in ("think", "reply"):
        assert f"ran {node}" in lines, lines
        # Another thread's point can kill the worker between a write and its entry.
        assert f"finished {node}" in lines or log.read("killed"), lines
        if f"finished {node}" in lines:
            assert f"ran {node}" not in lines[lines.index(f"finished {node}") :], lines
