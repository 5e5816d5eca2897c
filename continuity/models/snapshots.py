"""Payloads are encoded, and come last: SQLite reads through a column to reach later ones."""

from typing import ClassVar

from django.db import models
from django.utils.translation import gettext_lazy as _

from continuity.fields import ExactTextField, InstantField, PayloadField
from continuity.models.base import PayloadManager
from continuity.protocol import request_ids


class VersionPosition(models.Model):
    """Encryption binds a payload to these columns and its session id, so it cannot be moved."""

    identity = ExactTextField(_("identity"))
    generation = models.PositiveBigIntegerField(_("generation"))
    checkpoint_version = models.PositiveBigIntegerField(_("checkpoint version"))
    entry = models.PositiveBigIntegerField(_("entry"))

    class Meta:
        abstract = True


class SavedVersion(VersionPosition):
    fencing_token = models.PositiveBigIntegerField(_("fencing token"))
    revision = ExactTextField(_("revision"), max_length=71)
    size = models.PositiveBigIntegerField(_("size"))
    saved_at = InstantField(_("saved at"))

    class Meta:
        abstract = True


IS_SHOWN = models.ExpressionWrapper(models.Q(hidden=None), models.BooleanField())


class SnapshotManager(PayloadManager["SessionSnapshot"]):
    def get_queryset(self) -> models.QuerySet["SessionSnapshot"]:
        return super().get_queryset().filter(hidden=None)


class SessionSnapshot(SavedVersion):
    """A session's current snapshot. Load its bytes through the store."""

    session_id = ExactTextField(_("session id"), primary_key=True)
    oldest_entry = models.PositiveBigIntegerField()
    whole_entry = models.PositiveBigIntegerField()
    payload = PayloadField()
    # The highest id of the requests that saved it. Nullable, or SQLite would copy the table.
    last_request = ExactTextField(max_length=request_ids.LENGTH, null=True)  # type: ignore[misc]
    # True or NULL, which SQLite reads without passing the payload. See store/storage/hidden.py.
    hidden = models.BooleanField(null=True)

    objects: ClassVar[models.Manager["SessionSnapshot"]] = SnapshotManager()

    class Meta:
        default_permissions = ("view",)
        permissions = [("view_snapshot_content", "Can view snapshot content")]
        indexes = [
            models.Index(fields=["identity", "session_id"], name="continuity_snapshot_owner")
        ]
        verbose_name = _("snapshot")
        verbose_name_plural = _("snapshots")

    def __str__(self) -> str:
        return self.session_id


class PastSnapshot(SavedVersion):
    session_id = ExactTextField()
    is_delta = models.BooleanField()
    payload = PayloadField()

    objects: ClassVar[models.Manager["PastSnapshot"]] = PayloadManager()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["session_id", "entry"], name="continuity_past_entry")
        ]

    def __str__(self) -> str:
        return f"{self.session_id} #{self.entry}"


class SnapshotPart(VersionPosition):
    """A part after the first of a large version, current or past, or any part of a base."""

    session_id = ExactTextField()
    number = models.PositiveIntegerField()
    payload = PayloadField()

    objects: ClassVar[models.Manager["SnapshotPart"]] = PayloadManager()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["session_id", "entry", "number"], name="continuity_part_number"
            )
        ]

    def __str__(self) -> str:
        return f"{self.session_id} #{self.entry}.{self.number}"
