import pytest

from tests.factories import UserFactory


@pytest.fixture
def admin(client, store):
    client.force_login(UserFactory(superuser=True, username="operator"))
    return client
