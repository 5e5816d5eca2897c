"""A call that puts each kind of operation in a turn's outbox, and what must come of it."""

from datetime import UTC, datetime

from continuity.types import InReplyTo

AT = datetime(2100, 1, 31, 9, 0, 0, 1000, UTC)


def prepare_appointments(inbox):
    for name in ("replaced", "cancelled"):
        inbox.send("b", b"old", name=name)
    inbox.schedule("b", "ended", b"", cron="@yearly")


def keep_appointments(turn, answer):
    """`answer` stands for what a model says, which differs in each attempt."""
    turn.send("b", answer, name="replaced", at=AT, reply=True)
    turn.cancel_message("b", name="cancelled")
    turn.schedule("b", answer, answer, cron="0 9 29 2 *", tz="Asia/Tokyo")
    turn.unschedule("b", "ended")


def assert_kept_once(inbox, asker, answer):
    assert [(each.name, each.cron, each.tz) for each in inbox.list_schedules()] == [
        (answer, "0 9 29 2 *", "Asia/Tokyo")
    ]
    *old, sent = inbox.list_messages(identity="b")
    assert [each.state for each in old] == ["cancelled"] * 2
    data = inbox.get("b", sent.message_id).data
    assert (data, sent.name, sent.due_at) == (answer.encode(), "replaced", AT)
    assert inbox.cancel("b", name="replaced")
    replies = [each.in_reply_to for each in inbox.list_messages(identity=asker, state="waiting")]
    assert replies == [InReplyTo("b", sent.message_id, "cancelled", None)]
