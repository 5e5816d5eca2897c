import pytest

from tests.factories import UserFactory
from tests.support.api import Caller


@pytest.fixture
def api(store):
    return Caller(UserFactory(superuser=True))
