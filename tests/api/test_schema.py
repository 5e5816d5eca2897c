import re

import pytest
from django.core.management import call_command

from continuity.api.endpoints import all_endpoints
from continuity.protocol.routes import PublicRoute
from tests.support.api import BASE, schema

pytestmark = [pytest.mark.by_version, pytest.mark.on_lowest]


def test_the_schema_is_valid_and_generates_without_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", file=tmp_path / "schema.yml")
    described = [(path, method) for path, item in schema()["paths"].items() for method in item]
    assert (
        len(described) == sum(isinstance(each.route, PublicRoute) for each in all_endpoints()) == 40
    )
    assert (f"{BASE}snapshots/{{session_id}}/", "put") in described


@pytest.mark.django_db
def test_the_host_serves_the_schema_and_docs_that_load_only_its_own_files(client):
    assert b"continuity_save_snapshot" in client.get("/api/schema/").content
    page = client.get("/api/docs/").content.decode()
    assert not re.search(r"https?://|[\"']//", page)
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) >= 3
    for asset in assets:
        reply = client.get(asset)
        assert reply.status_code == 200
        reply.close()
