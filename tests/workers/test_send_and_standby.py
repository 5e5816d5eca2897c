"""A send of one statement is acknowledged only once the synchronous standby has it."""

import pytest

from continuity.errors import Unavailable
from continuity.inbox import Inbox
from tests.support.inbox import send, states
from tests.support.postgresql import connecting_to, own_servers
from tests.workers.test_named_standby import ending_the_waits_on, naming

pytestmark = [pytest.mark.only_on("postgresql"), pytest.mark.by_database, pytest.mark.slow]


def test_a_send_that_no_standby_confirms_has_an_unknown_outcome_and_is_stored_once(store):
    with own_servers() as servers, connecting_to(primary := servers.migrated_primary()):
        send(inbox := Inbox(store), "before")
        with naming(primary, "absent"), ending_the_waits_on(primary) as ended:
            with pytest.raises(Unavailable) as refusal:
                inbox.send("a", b"data")
            assert ended
        assert (refusal.value.outcome_unknown, len(states(inbox))) == (True, 2)
