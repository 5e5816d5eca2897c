"""How often the frequent calls wait for PostgreSQL, as counted at the socket."""

import pytest
from django.db.backends.postgresql.psycopg_any import is_psycopg3

from tests.support.relay import through_relay
from tests.support.stored import conversation

pytestmark = [
    pytest.mark.only_on("postgresql"),
    pytest.mark.skipif(not is_psycopg3, reason="psycopg 2 sends each statement alone"),
    pytest.mark.by_version,
]


def test_a_small_hold_takes_seven_round_trips_and_its_save_three(store):
    def hold():
        with store.hold("a", ttl=600) as agent:
            data = conversation(len(saves) + 1)
            assert agent.load() == (conversation(len(saves)) if saves else None)
            saves.append(relay.round_trips_of(lambda: agent.save(data)))

    saves = []
    with through_relay() as relay:
        holds = [relay.round_trips_of(hold) for _ in range(4)]
    assert (holds[2:], saves[2:]) == ([7, 7], [3, 3])
