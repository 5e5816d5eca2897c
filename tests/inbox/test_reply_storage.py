"""Replies in an encrypted store, and damaged replies."""

import pytest

from continuity import testing
from continuity.errors import Corruption, EncryptionKeyMissing
from continuity.models import AwaitedReply, InboxMessage, MessagePart
from continuity.protocol.calls import backend_of
from continuity.protocol.claims import PromoteTimers
from continuity.protocol.turns import Errored
from continuity.store.messages import parts
from tests.support.inbox import send, states
from tests.support.replies import CANCELLED, ask, claim_next, done, end, heard, replies_in
from tests.support.stops import LONG, end_grace
from tests.support.stored import KEY, OTHER_KEY, damage, run


def test_an_encrypted_store_has_no_result_or_error_of_a_reply_in_plain(local, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    ask(store, "m", "bad")
    end(store, done(b"secret result"))
    end(store, Errored("secret error", is_final=True))
    expected = [("m", "done", b"secret result", None), ("bad", "failed", b"", "secret error")]
    stored = [bytes(each) for each in MessagePart.objects.values_list("payload", flat=True)]
    assert b"secret" not in b"".join(stored) + repr([*InboxMessage.objects.values()]).encode()
    configure(ENCRYPTION_KEYS=[OTHER_KEY, KEY])
    run("reencrypt")
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    assert heard(local) == expected


@pytest.mark.parametrize("call", ["cancel", "interrupt", "erase"])
def test_a_process_without_the_key_cannot_end_an_awaited_message(local, store, configure, call):
    configure(ENCRYPTION_KEYS=[KEY])
    ask(store)
    claim_next(store)
    testing.take_over("a")
    stop = store.erase if call == "erase" else lambda key: getattr(local, call)(key, "m")
    configure(ENCRYPTION_KEYS=None)
    with pytest.raises(EncryptionKeyMissing, match="no key"):
        stop("a")
    configure(ENCRYPTION_KEYS=[KEY])
    assert (states(local), heard(local)) == ({"m": "running"}, [])
    assert (stop("a"), heard(local)) == (True, [CANCELLED])


def test_a_process_without_the_key_can_erase_the_asker_and_then_the_other(store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    ask(store)
    configure(ENCRYPTION_KEYS=None)
    assert [store.erase(each) for each in ("boss", "a")] == [True, True]
    assert (InboxMessage.objects.count(), AwaitedReply.objects.count()) == (0, 0)


def test_upkeep_without_the_key_leaves_only_the_stops_that_need_a_reply(local, store, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    ask(store)
    send(local, "m", identity="c")
    for identity in "ac":
        claim_next(store, identity)
        local.interrupt(identity, grace=LONG)
    end_grace()
    configure(ENCRYPTION_KEYS=None)
    backend_of(store).run(PromoteTimers())
    assert (states(local), states(local, "c")) == ({"m": "running"}, {"m": "cancelled"})
    configure(ENCRYPTION_KEYS=[KEY])
    backend_of(store).run(PromoteTimers())
    assert heard(local) == [CANCELLED]


@pytest.mark.parametrize("content", [None, b"[]", b"\xff"], ids=["a flipped bit", "list", "bytes"])
def test_a_damaged_reply_fails_alone_and_reaches_no_handler(inbox, backend, content):
    @inbox.handler("boss", attempts=1)
    def boss(turn):
        seen.extend(each.in_reply_to.message_id for each in [turn.message, *turn.take_more()])

    seen = []
    ask(backend, *"123")
    for each in "123":
        inbox.cancel("a", each)
    bad = InboxMessage.objects.get(message_id=replies_in(inbox)[1].message_id)
    if content:
        part = MessagePart.objects.filter(message=bad.id, slot=parts.REPLY)
        part.update(payload=parts.encode(content))
    else:
        damage(MessagePart, message=bad.id, slot=parts.REPLY)
    with pytest.raises(Corruption, match="in_reply_to"):
        inbox.get("boss", bad.message_id)
    assert "in_reply_to" in run("verify", fails=True).err
    inbox.drain()
    [failed] = inbox.list_messages(state="failed")
    assert (seen, failed.message_id, failed.in_reply_to) == (["1", "3"], bad.message_id, None)
    assert "in_reply_to" in failed.error


def test_a_message_whose_error_is_damaged_still_replies(local, store):
    ask(store)
    end(store, Errored("boom"))
    damage(MessagePart, slot=parts.ERROR)
    assert local.cancel("a", "m")
    [(_, state, _, error)] = heard(local)
    assert (state, "checksum" in error) == ("cancelled", True)
