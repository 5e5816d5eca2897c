"""Verifying, encrypting again, erasing, counting and pruning, with replies and schedules."""

import pytest
from django.apps import apps

from continuity import testing
from continuity.errors import EncryptionKeyMissing
from continuity.inbox import Inbox
from continuity.models import AwaitedReply, CronSchedule, InboxMessage, Mailbox, MessagePart
from continuity.protocol import mobkit_ids
from continuity.store.messages import parts, reply_parts
from continuity.types import InReplyTo
from tests.support.ageing import DAY, let_pass
from tests.support.asking import answer, ask
from tests.support.inbox import send
from tests.support.stored import KEY, OTHER_KEY, damage, run

YEAR = 366 * DAY


@pytest.fixture
def inbox(store):
    return Inbox(store)


def give_boss_everything(store):
    """A reply, an awaited reply, a schedule and a named timer."""
    ask(store, "early-bad", "w")
    answer(store, "early")
    Inbox(store).schedule("boss", "digest", b"secret", cron="@yearly")
    send(Inbox(store), "timer", identity="boss", name="idle", delay=600)


def delete_asked():
    for model in (MessagePart, InboxMessage):
        model.objects.filter(identity="w").delete()


def update(model, **which):
    return model.objects.filter(**which).update


UNENDED = parts.encode(reply_parts.dump(InReplyTo("w", "job", "waiting", None)))
DIGEST = {"message__in": CronSchedule.objects.values("pk")}
HARMS = {
    "data of schedule 'digest' does not match": lambda: damage(
        MessagePart, message=CronSchedule.objects.get().pk
    ),
    "data of schedule 'digest' is missing": lambda: MessagePart.objects.filter(**DIGEST).delete(),
    "has a part of no message": lambda: CronSchedule.objects.all().delete(),
    "cron must be an expression": lambda: update(CronSchedule)(cron="every day"),
    "tz must name a time zone": lambda: update(CronSchedule)(tz="Mars/Base"),
    "cannot be found by its name": lambda: update(CronSchedule)(name="other"),
    "has schedules but no mailbox": lambda: Mailbox.objects.filter(pk="boss").delete(),
    "in_reply_to of message": lambda: damage(MessagePart, slot="reply"),
    "state that is not an end": lambda: update(MessagePart, slot="reply")(payload=UNENDED),
    "to a message that is missing": delete_asked,
    "to a message that has ended": lambda: update(InboxMessage, identity="w")(state="done", lane=4),
    "counts too few askers": lambda: update(InboxMessage)(askers=0),
    "has not reserved": lambda: update(AwaitedReply)(number=99),
    "reserved for a reply, is in use": lambda: update(AwaitedReply)(number=1),
    "name of message 'timer'": lambda: update(InboxMessage)(pending_name=None),
    "name of message 'start'": lambda: update(InboxMessage, message_id="start")(pending_name="x"),
}


@pytest.mark.by_database
@pytest.mark.parametrize("finding", HARMS)
def test_verify_reports(store, finding):
    give_boss_everything(store)
    run("verify")
    HARMS[finding]()
    lines = run("verify", fails=True).err.splitlines()
    assert [each for each in lines if each.startswith("'boss': ") and finding in each], lines


def test_reencrypt_covers_the_data_of_schedules_and_replies(store, inbox, configure):
    give_boss_everything(store)
    for keys in ([KEY], [OTHER_KEY, KEY]):
        configure(ENCRYPTION_KEYS=keys)
        run("reencrypt")
    configure(ENCRYPTION_KEYS=[OTHER_KEY], ENCRYPTION_REQUIRED=True)
    payloads = MessagePart.objects.values_list("payload", flat=True)
    assert not [each for each in payloads if b"secret" in bytes(each)]
    seen = []
    inbox.handler("boss")(lambda turn: seen.append(turn.message))
    testing.advance(YEAR)
    inbox.drain()
    assert "secret error" in seen[0].in_reply_to.error
    assert {each.name: each.data for each in seen[1:]} == {"idle": b"timer", "digest": b"secret"}
    run("verify")


@pytest.mark.by_database
def test_erase_leaves_only_the_identitys_name(store, inbox):
    give_boss_everything(store)
    assert store.erase("boss")
    testing.advance(YEAR)
    assert answer(store, "") == 1
    left = {
        model._meta.concrete_model.__name__
        for model in apps.get_app_config("continuity").get_models()
        if hasattr(model, "identity") and model._default_manager.filter(identity="boss").exists()
    }
    assert left - {"RemovedSend"} == {"Fence", "Mailbox", "AuditEvent"}
    run("verify")


def test_after_the_key_is_lost_an_asker_is_erased_before_those_it_asked(store, inbox, configure):
    configure(ENCRYPTION_KEYS=[KEY])
    give_boss_everything(store)
    configure(ENCRYPTION_KEYS=[OTHER_KEY])
    with pytest.raises(EncryptionKeyMissing):
        store.erase("w")
    assert all(store.erase(identity) for identity in ("boss", "w", "early-bad"))
    run("reencrypt")
    inbox.schedule("boss", "digest", b"", cron="@yearly")
    run("verify")


def test_erase_finds_an_identity_that_has_only_a_schedule(store, inbox):
    inbox.schedule("a", "digest", b"", cron="@yearly")
    assert [store.erase("a"), store.erase("a")] == [True, False]
    assert (list(inbox.list_schedules()), MessagePart.objects.count()) == ([], 0)


@pytest.mark.by_database
def test_stats_count_each_identity_that_expects_a_message_once(store, inbox):
    ask(store, "w1", "w2")
    let_pass(YEAR, identity="boss")
    for identity in ("scheduled", "w1"):
        for name in ("one", "two"):
            inbox.schedule(identity, name, b"", cron="@yearly")
    inbox.schedule("ended", "one", b"", cron="@yearly")
    inbox.unschedule("ended", "one")
    counts = {prefix: store.stats(prefix=prefix).identities for prefix in ("", "boss", "s", "e")}
    assert counts == {"": 4, "boss": 1, "s": 1, "e": 0}


def schedule(store):
    Inbox(store).schedule("boss", "digest", b"", cron="@yearly")
    return lambda: Inbox(store).unschedule("boss", "digest")


def await_reply(store):
    ask(store, "w")
    return lambda: (answer(store, "w"), answer(store, "boss"))


@pytest.mark.parametrize("expect", [schedule, await_reply])
@pytest.mark.parametrize(
    "kept", ["boss", f"boss{mobkit_ids.NOTE}{'0' * mobkit_ids.DIGEST_LENGTH}"], ids=["own", "note"]
)
def test_state_is_not_pruned_while_a_message_is_expected(store, expect, kept):
    with store.hold(kept) as agent:
        agent.save(b"state")
    end = expect(store)
    let_pass(YEAR)
    run("prune", "--idle", "30d")
    assert store.load_current(kept)
    end()
    let_pass(YEAR)
    run("prune", "--idle", "30d")
    assert not store.load_current(kept)
