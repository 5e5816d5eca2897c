import hashlib
from datetime import datetime, timedelta

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from continuity.conf import config
from continuity.db.instants import EPOCH
from continuity.fields import ExactTextField, InstantField, PayloadField, SparseIndex
from continuity.models.base import PayloadManager, StoreModel
from continuity.protocol import request_ids
from continuity.types import CANCELLED, DONE, FAILED, RUNNING, InReplyTo, Message

ID_LENGTH = 32
# A failed message stays.
EXPIRING_STATES = DONE, CANCELLED
# No caller's message_id has a slash.
REPLACED = "replaced/"


class Mailbox(StoreModel):
    """Puts an identity's sends in order. Turns lock it only to send. It is never deleted."""

    identity = ExactTextField(primary_key=True)
    last_number = models.PositiveBigIntegerField(db_default=0)
    # When the last send without a delay was due. The next is due no sooner, even if a clock jumps.
    last_due_at = models.BigIntegerField(db_default=0)
    # The highest id of the requests that have sent to this identity.
    last_request = ExactTextField(max_length=request_ids.LENGTH, db_default="")


class RemovedSend(StoreModel):
    """A request up to this id may have sent a message that has been removed since."""

    id = models.BigAutoField(primary_key=True)
    identity = ExactTextField()
    request_id = ExactTextField(max_length=request_ids.LENGTH)

    class Meta(StoreModel.Meta):
        indexes = [
            models.Index(fields=["identity", "request_id"], name="continuity_removed_send"),
            models.Index(fields=["request_id"], name="continuity_removed_send_age"),
        ]


class InboxMessage(StoreModel):
    class Lane(models.IntegerChoices):
        """Splits an identity's messages into queues, which are each ordered by due time.

        The next message heads BEGUN, IMMEDIATE or TIMER, so finding it reads no backlog.
        """

        BEGUN = 0  # Running, or between attempts.
        IMMEDIATE = 1  # Sent without a delay.
        TIMER = 2  # Sent with a delay.
        FOLLOWING = 3  # Taken into its leader's turn.
        ENDED = 4

    # Random. The keys of the message's steps are derived from it.
    id = ExactTextField(primary_key=True, max_length=ID_LENGTH)
    identity = ExactTextField()
    message_id = ExactTextField()
    number = models.PositiveBigIntegerField()
    state = ExactTextField(max_length=16)
    lane = models.PositiveSmallIntegerField()
    sent_at = InstantField()
    due_at = InstantField()
    retry_at = InstantField(null=True)
    ended_at = InstantField(null=True)
    attempts = models.PositiveIntegerField()
    # The attempts that neither committed nor reported a failure.
    crashes = models.PositiveIntegerField()
    # The token of the latest turn that was claimed for this message, or 0.
    fencing_token = models.PositiveBigIntegerField()
    # A turn is claimed for one message, its leader. The messages that take_more() adds are
    # followers, and have the leader's id here.
    leader = ExactTextField(max_length=ID_LENGTH)
    # The digest of the API user who sent it, or empty.
    sender = ExactTextField(max_length=ID_LENGTH, db_default="")
    has_followers = models.BooleanField()
    has_result = models.BooleanField()
    # The latest attempt, so that a turn which commits at once writes no other row about itself.
    # Unlike `attempts`, its number counts every attempt that has ever begun.
    attempt_number = models.PositiveBigIntegerField(db_default=0)
    holder = ExactTextField(db_default="")
    started_at = InstantField(null=True)
    # The entry in the session's history that the commit saved.
    entry = models.PositiveBigIntegerField(null=True)
    # When a running attempt was first interrupted. The message then never begins again.
    interrupted_at = InstantField(null=True)
    # The id of the last request to interrupt it, and one character for that request's answer.
    last_interrupt = ExactTextField(max_length=request_ids.LENGTH + 1, db_default="")
    name = ExactTextField(db_default="")
    # digest(identity, name), until the message begins or is cancelled. So finding a name's message
    # reads none of those that it has replaced.
    pending_name = ExactTextField(max_length=ID_LENGTH, null=True)  # type: ignore[misc]
    # How many identities have asked for a reply. If none has, the message's end looks for none.
    askers = models.PositiveIntegerField(db_default=0)
    # The id of the message whose turn sent this one, or whose end this one is the reply to.
    caused_by = ExactTextField(max_length=ID_LENGTH, null=True)  # type: ignore[misc]

    class Meta(StoreModel.Meta):
        constraints = [
            models.UniqueConstraint(fields=["identity", "message_id"], name="continuity_message_id")
        ]
        indexes = [
            models.Index(fields=["identity", "number"], name="continuity_message_list"),
            models.Index(
                fields=["identity", "lane", "due_at", "number"], name="continuity_message_next"
            ),
            models.Index(fields=["state", "ended_at"], name="continuity_message_state"),
            SparseIndex(fields=["pending_name"], name="continuity_message_name"),
            SparseIndex(fields=["caused_by"], name="continuity_message_cause"),
        ]
        verbose_name = _("message")
        verbose_name_plural = _("messages")

    def __str__(self) -> str:
        return f"{self.identity}/{self.message_id}"

    @property
    def run_order(self) -> tuple[datetime, int]:
        return self.due_at, self.number

    @property
    def runs_at(self) -> datetime:
        """When the message may run once it is first: at any time, without a delay or a retry."""
        earliest: datetime = self.due_at if self.lane == self.Lane.TIMER else self.retry_at or EPOCH
        return earliest

    def has_expired(self, now: datetime) -> bool:
        return self.state in EXPIRING_STATES and (self.ended_at or EPOCH) < expired_before(now)

    def as_message(
        self,
        data: bytes | None = None,
        result: bytes | None = None,
        error: str | None = None,
        in_reply_to: InReplyTo | None = None,
    ) -> Message:
        key, times = (self.identity, self.message_id), (self.sent_at, self.retry_at or self.due_at)
        name = self.name or None
        return Message(
            *key, data, self.state, *times, self.attempts, result, error, name, in_reply_to
        )


IS_RUNNING, IS_FAILED = Q(state=RUNNING), Q(state=FAILED)


def digest(*keys: str) -> str:
    """An id that is derived from these keys, none of which has a slash."""
    return hashlib.sha256("/".join(keys).encode()).hexdigest()[:ID_LENGTH]


def replaced_id(fencing_token: int) -> str:
    """The new message_id of a message that has had a turn, once another message replaces it."""
    return f"{REPLACED}{fencing_token}"


def expired_before(now: datetime) -> datetime:
    return now - timedelta(seconds=config().message_retention)


def kept_at(now: datetime) -> Q:
    """Neither replaced nor past MESSAGE_RETENTION. Other rows stay until a worker sweeps them."""
    is_gone = Q(ended_at__lt=expired_before(now)) | Q(message_id__startswith=REPLACED)
    return ~(Q(state__in=EXPIRING_STATES) & is_gone)


class MessagePart(models.Model):
    """A message's data, result or error, or what an attempt has recorded or emitted.

    A schedule's data is a part too, with the schedule's id in `message`.
    """

    id = models.BigAutoField(primary_key=True)
    identity = ExactTextField()
    message = ExactTextField(max_length=ID_LENGTH)
    slot = ExactTextField(max_length=40)
    payload = PayloadField()

    objects = PayloadManager["MessagePart"]()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["message", "slot"], name="continuity_message_slot")
        ]

    def __str__(self) -> str:
        return f"{self.identity}: {self.slot} of a message"


class Marker(StoreModel):
    """Tells workers that an identity may have a message to run.

    Every identity with a pending message has a marker that is due no later than the message.
    Senders only add markers, and only claims remove them, so neither waits for the other.
    """

    READY = 0

    id = models.BigAutoField(primary_key=True)
    identity = ExactTextField()
    # In milliseconds since 1970. A claim sets due markers to READY, so they sort by identity.
    ready_at = models.BigIntegerField()

    class Meta(StoreModel.Meta):
        indexes = [models.Index(fields=["ready_at", "identity"], name="continuity_marker_order")]
