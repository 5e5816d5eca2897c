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


@pytest.fixture
def slow(sites):
    return sites[0]


@pytest.fixture
def other(sites):
    return sites[1]


@pytest.fixture(params=[-3600, -10, 0, 10, 3600])
def at(request, sites):
    """at(seconds) sets the real time. The second node's clock is off by the parameter."""

    def set_clocks(seconds):
        for site, error in zip(sites, (0, request.param, 0), strict=True):
            site.sql(f"SET timestamp = {on_galera.START + seconds + error}")

    set_clocks(0)
    return set_clocks
