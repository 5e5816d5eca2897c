import pytest

from tests.clusters import galera, on_galera


@pytest.fixture(scope="session")
def galera_sites(django_db_blocker):
    with django_db_blocker.unblock(), galera.cluster() as nodes, on_galera.sites_on(nodes) as sites:
        yield sites


@pytest.fixture
def sites(galera_sites):
    """The three nodes of a Galera cluster, with empty tables."""
    on_galera.empty(galera_sites)
    return [on_galera.Site(each.node, each.alias) for each in galera_sites]
