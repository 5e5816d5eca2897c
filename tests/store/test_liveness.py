from datetime import UTC, datetime

import pytest

from continuity.db.instants import MILLISECOND
from continuity.models import Fence
from continuity.models.liveness import STANDING, is_live, live_at, stands

pytestmark = pytest.mark.by_database

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("expires_at", "standing", "live"),
    [
        (None, False, False),
        (NOW - MILLISECOND, True, False),
        (NOW, True, False),
        (NOW + MILLISECOND, True, True),
    ],
)
def test_the_liveness_rules_for_a_row_and_for_a_query_agree(db, expires_at, standing, live):
    Fence.objects.create(identity="a", expires_at=expires_at)
    assert stands(expires_at) == Fence.objects.filter(STANDING).exists() == standing
    assert is_live(expires_at, NOW) == Fence.objects.filter(live_at(NOW)).exists() == live
    assert Fence.objects.filter(~live_at(NOW)).exists() != live
