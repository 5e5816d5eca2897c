from typing import ClassVar

from django.db import models
from django.utils.translation import gettext_lazy as _

from continuity.fields import ExactTextField, InstantField
from continuity.models.managers import StoreManager


class ContinuityRecord(models.Model):
    identity = ExactTextField(_("identity"), primary_key=True)
    agent_runtime_id = ExactTextField(_("agent runtime id"))
    session_id = ExactTextField(_("session id"), unique=True)
    generation = models.PositiveBigIntegerField(_("generation"))
    checkpoint_version = models.PositiveBigIntegerField(_("checkpoint version"))

    objects: ClassVar[models.Manager["ContinuityRecord"]] = StoreManager()

    class Meta:
        default_permissions = ("view",)
        verbose_name = _("record")
        verbose_name_plural = _("records")

    def __str__(self) -> str:
        return self.identity


class SnapshotManager(StoreManager["SessionSnapshot"]):
    def get_queryset(self) -> models.QuerySet["SessionSnapshot"]:
        return super().get_queryset().defer("payload")


class SessionSnapshot(models.Model):
    """A session's current snapshot. `payload` is encoded: load it through the store."""

    session_id = ExactTextField(_("session id"), primary_key=True)
    identity = ExactTextField(_("identity"))
    generation = models.PositiveBigIntegerField(_("generation"))
    checkpoint_version = models.PositiveBigIntegerField(_("checkpoint version"))
    fencing_token = models.PositiveBigIntegerField(_("fencing token"))
    revision = ExactTextField(_("revision"), max_length=71)
    size = models.PositiveBigIntegerField(_("size"))
    saved_at = InstantField(_("saved at"))
    # Last, because SQLite reads through a value to reach the columns after it.
    payload = models.BinaryField()

    objects: ClassVar[SnapshotManager] = SnapshotManager()

    class Meta:
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["identity", "session_id"], name="continuity_snapshot_owner")
        ]
        verbose_name = _("snapshot")
        verbose_name_plural = _("snapshots")

    def __str__(self) -> str:
        return self.session_id


class SessionOwner(models.Model):
    """Exists while a record binds the session or a snapshot of it is stored.

    Two identities lock different fences, so only this primary key keeps them from one session.
    """

    session_id = ExactTextField(primary_key=True)
    identity = ExactTextField(db_index=True)

    objects: ClassVar[models.Manager["SessionOwner"]] = StoreManager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.session_id
