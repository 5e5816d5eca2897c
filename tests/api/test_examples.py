"""What "Try it out" sends, if the reader keeps the examples."""

import json

from drf_spectacular.generators import SchemaGenerator

from tests.support.calls import resolve

IN_ORDER = """
    acquire_leases upsert_record save_snapshot load_snapshot load_entry load_current renew_leases
    resolve_many release_leases send_message get_message list_attempts pause list_pauses resume
    interrupt_message interrupt cancel_message schedule list_schedules unschedule
    cancel_named_message stream_message
"""


def operations(schema):
    return {
        operation["operationId"].removeprefix("continuity_"): (method, path, operation)
        for path, item in schema["paths"].items()
        for method, operation in item.items()
    }


def examples_of(operation, schema):
    """Raises if the reader would be offered a value that has no example."""
    given = {"path": {}, "query": {}, "body": None}
    for each in operation.get("parameters", []):
        if each.get("required") or "example" in each["schema"]:
            given[each["in"]][each["name"]] = each["schema"]["example"]
    if body := operation.get("requestBody", {}).get("content", {}).get("application/json"):
        fields = schema["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
        given["body"] = {name: each["example"] for name, each in fields["properties"].items()}
    return given


def test_every_request_has_examples_and_they_leave_a_working_agent(client, store, api_token):
    schema = SchemaGenerator().get_schema(public=True)
    requests = {
        name: (method, path, examples_of(operation, schema))
        for name, (method, path, operation) in operations(schema).items()
    }
    for name in IN_ORDER.split():
        method, path, given = requests[name]
        body, kind = b"hello", "application/octet-stream"
        if given["body"]:
            body, kind = json.dumps(given["body"]), "application/json"
        reply = client.generic(
            method.upper(),
            path.format(**given["path"]),
            b"" if method == "get" else body,
            kind,
            query_params=given["query"],
            headers={"Authorization": f"Token {api_token}"},
        )
        content = reply.getvalue()
        assert reply.status_code < 300, (name, content)
    assert b'{"state":"cancelled"}' in content
    record = resolve(store, "example:alice")
    assert (record.generation, record.checkpoint_version) == (0, 1)
    assert store.load_current("example:alice").data == b"hello"
