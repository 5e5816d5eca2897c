"""How long project/ keeps its database connections."""

import pytest

from tests.support.servers import run_python

pytestmark = [pytest.mark.by_version, pytest.mark.slow]


@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize(("module", "seconds"), [("wsgi", 600), ("asgi", 0)])
def test_connections_are_kept_under_wsgi_only(module, seconds):
    kept = "from django.db import connection; print(connection.settings_dict['CONN_MAX_AGE'])"
    done = run_python(
        "-c", f"import project.{module}; {kept}", DJANGO_SETTINGS_MODULE="project.settings"
    )
    assert int(done.stdout) == seconds
