from django.db import models
from django.utils.translation import gettext_lazy as _

from continuity.fields import ExactTextField, InstantField
from continuity.models.base import StoreModel


class AuditEvent(StoreModel):
    """Written under its identity's fence lock, so an identity's ids are in the order of events.

    An operator's action on the inbox locks only what it changes, because a hung handler may have
    the fence locked. The event of a pause has the prefix in `identity`.
    """

    class Kind(models.TextChoices):
        LEASE_ACQUIRED = "lease_acquired", _("lease acquired")
        LEASE_TAKEN_OVER = "lease_taken_over", _("lease taken over")
        LEASE_REVOKED = "lease_revoked", _("lease revoked")
        RECORD_CREATED = "record_created", _("record created")
        RECORD_REBOUND = "record_rebound", _("record rebound")
        RECORD_RESET = "record_reset", _("record reset")
        RECORD_DELETED = "record_deleted", _("record deleted")
        SNAPSHOT_DELETED = "snapshot_deleted", _("snapshot deleted")
        SNAPSHOT_RESTORED = "snapshot_restored", _("snapshot restored")
        IDENTITY_IMPORTED = "identity_imported", _("identity imported")
        WRITE_REFUSED = "write_refused", _("write refused")
        MESSAGE_FAILED = "message_failed", _("message failed")
        STEP_ABANDONED = "step_abandoned", _("step abandoned")
        MESSAGE_STOPPED = "message_stopped", _("message stopped")
        MESSAGE_RETRIED = "message_retried", _("message retried")
        MESSAGE_CANCELLED = "message_cancelled", _("message cancelled")
        SCHEDULE_REMOVED = "schedule_removed", _("schedule removed")
        PREFIX_PAUSED = "prefix_paused", _("prefix paused")
        PREFIX_RESUMED = "prefix_resumed", _("prefix resumed")

    identity = ExactTextField(_("identity"))
    # Without choices, so that a new kind needs no migration.
    kind = ExactTextField(_("kind"), max_length=32)
    at = InstantField(_("at"))
    actor = ExactTextField(_("actor"))
    by_operator = models.BooleanField()
    fencing_token = models.PositiveBigIntegerField(_("fencing token"))
    details = models.JSONField(_("details"))

    class Meta:
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["identity", "id"], name="continuity_event_order"),
            models.Index(fields=["at", "kind"], name="continuity_event_recent"),
        ]
        # Without this, the system checks would probe every database for JSON, replicas too.
        required_db_features = ["supports_json_field"]
        verbose_name = _("event")
        verbose_name_plural = _("events")

    def __str__(self) -> str:
        return f"{self.identity}: {self.kind}"


# The events that name the holder who was given a token.
ACQUISITIONS = AuditEvent.Kind.LEASE_ACQUIRED, AuditEvent.Kind.LEASE_TAKEN_OVER
