"""docs/langgraph.md specifies these tables. Names of unbounded length are indexed by digest."""

from django.db import models

from continuity.fields import ExactTextField, PayloadField
from continuity.store.adapters import PayloadManager

DIGEST_LENGTH = 32


class ThreadRow(models.Model):
    identity = ExactTextField()

    objects = PayloadManager["ThreadRow"]()

    class Meta:
        abstract = True
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.identity} {self._meta.verbose_name} #{self.pk}"


class Checkpoint(ThreadRow):
    """The row's id is assigned under the fence's lock, so it orders a thread's checkpoints."""

    checkpoint_id = ExactTextField()
    namespace = ExactTextField(max_length=DIGEST_LENGTH)
    run = ExactTextField(max_length=DIGEST_LENGTH)
    payload = PayloadField()

    class Meta(ThreadRow.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["identity", "checkpoint_id", "namespace"], name="continuity_lg_checkpoint"
            )
        ]
        indexes = [
            models.Index(fields=["identity", "namespace", "id"], name="continuity_lg_newest"),
            models.Index(fields=["run"], name="continuity_lg_run"),
        ]


class Write(ThreadRow):
    """A task's pending write. It often arrives before its checkpoint."""

    checkpoint_id = ExactTextField()
    namespace = ExactTextField(max_length=DIGEST_LENGTH)
    task = ExactTextField(max_length=DIGEST_LENGTH)
    number = models.IntegerField()
    payload = PayloadField()

    class Meta(ThreadRow.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["identity", "checkpoint_id", "namespace", "task", "number"],
                name="continuity_lg_write",
            )
        ]


class Part(ThreadRow):
    """A part of a value that is too large for its checkpoint's or its write's own row."""

    blob = ExactTextField(max_length=DIGEST_LENGTH)
    number = models.IntegerField()
    payload = PayloadField()

    class Meta(ThreadRow.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["identity", "blob", "number"], name="continuity_lg_part"
            )
        ]
