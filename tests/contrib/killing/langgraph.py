from langgraph.graph import START, MessagesState, StateGraph

from continuity.contrib.langgraph import ContinuitySaver
from tests.contrib.killing import log
from tests.contrib.killing.scenarios import Echo
from tests.contrib.pages import recipe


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
