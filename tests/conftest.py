import pytest
from hypothesis import Phase
from hypothesis import settings as hypothesis_settings

from continuity.store import ContinuityStore
from tests.support.databases import product

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, phases=[Phase.generate, Phase.shrink]
)
hypothesis_settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """Deselects the tests of other databases, so that a skip always means something is missing."""
    from django.db import connection

    def applies(item):
        return all(connection.vendor in mark.args for mark in item.iter_markers("only_on"))

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture
def store(transactional_db):
    return ContinuityStore()


@pytest.fixture
def configure(settings):
    def set_keys(**keys):
        settings.CONTINUITY = {**getattr(settings, "CONTINUITY", {}), **keys}

    return set_keys


@pytest.fixture
def ends_stalled_transactions(transactional_db):
    if product() == "mysql":
        pytest.skip("MySQL has no timeout for idle transactions")
