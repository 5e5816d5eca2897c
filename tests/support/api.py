"""Calls the API through Django's test client, and checks every reply against the schema."""

import json
from functools import cache
from urllib.parse import quote, urlencode

import msgspec
from django.test import Client
from drf_spectacular.generators import SchemaGenerator
from jsonschema import Draft4Validator
from rest_framework.authtoken.models import Token

from continuity.protocol.codec import MSGPACK
from continuity.protocol.routes import PublicRoute
from continuity.protocol.wire import PRIVATE

BASE = "/api/continuity/v1/"
SAVE = {"identity": "a", "generation": 0, "checkpoint_version": 1, "fencing_token": 1}
RECORD = {
    "agent_runtime_id": "runtime",
    "session_id": "s",
    "generation": 0,
    "checkpoint_version": 0,
    "fencing_token": 1,
}


def segment(key):
    return quote(key, safe="")


def _as_json_schema(node):
    """OpenAPI 3.0 has `nullable` for what JSON Schema says with a union."""
    if isinstance(node, list):
        return [_as_json_schema(each) for each in node]
    if not isinstance(node, dict):
        return node
    plain = {name: _as_json_schema(each) for name, each in node.items() if name != "nullable"}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") else plain


@cache
def schema():
    return _as_json_schema(SchemaGenerator().get_schema(public=True))


def assert_in_schema(response):
    endpoints = getattr(response.resolver_match.func.view_class, "endpoints", {})
    endpoint = endpoints.get(response.request["REQUEST_METHOD"])
    if endpoint is None or not isinstance(route := endpoint.route, PublicRoute):
        return
    operation = schema()["paths"][BASE + route.path][route.method.lower()]
    described = operation["responses"][str(response.status_code)]
    if response.status_code != 204:
        shape = described["content"][response["Content-Type"]]["schema"]
        if response["Content-Type"] == "application/json":
            Draft4Validator({**shape, "components": schema()["components"]}).validate(
                response.json()
            )


class Caller:
    def __init__(self, user=None):
        self._client = Client(enforce_csrf_checks=True)
        if user is not None:
            token, _ = Token.objects.get_or_create(user=user)
            self._client.defaults["HTTP_AUTHORIZATION"] = f"Token {token.key}"

    def send(self, method, route, body=b"", content_type="application/json", query=None, **meta):
        url = BASE + route + (f"?{urlencode(query, doseq=True)}" if query else "")
        meta = {"CONTENT_LENGTH": str(len(body)), "CONTENT_TYPE": content_type, **meta}
        response = self._client.generic(method, url, body, **meta)
        assert_in_schema(response)
        return response

    def get(self, route, **query):
        return self.send("GET", route, query=query)

    def delete(self, route, **query):
        return self.send("DELETE", route, query=query)

    def post(self, route, **body):
        return self.send("POST", route, json.dumps(body).encode())

    def private(self, route, **body):
        return self.send("POST", PRIVATE + route, msgspec.msgpack.encode(body), MSGPACK)

    def poll(self, wait_ms=0, **keys_by_kind):
        asked = [{"kind": kind, "key": key} for kind, keys in keys_by_kind.items() for key in keys]
        return self.private("waiting/poll/", subscriptions=asked, wait_ms=wait_ms)

    def bind(self, identity="a", **fields):
        body = json.dumps(RECORD | fields).encode()
        return self.send("PUT", f"records/{segment(identity)}/", body)

    def save(self, data=b"state", session="s", meta=None, **query):
        route = f"snapshots/{segment(session)}/"
        return self.send("PUT", route, data, "application/octet-stream", SAVE | query, **meta or {})


def result_of(response):
    """Of a private route."""
    assert response.status_code == 200, response.content
    return msgspec.msgpack.decode(response.content)


def error_of(response):
    """The status, the code, and the fields that an invalid request names."""
    body = response.json()
    assert body["detail"]
    return (response.status_code, body["code"], *body.get("fields", ()))


def end_of_turn(fencing_token=1, **outcome):
    """The body of a turn's end, which is a commit unless `outcome` says otherwise."""
    done = {"kind": "done", "save": None, "outbox": [], "result": None}
    handler = {"prefix": "", "attempts": 1}
    return {"fencing_token": fencing_token, "handler": handler, "outcome": done | outcome}
