from typing import ClassVar

from django.db import models

from continuity.fields import ExactTextField, InstantField
from continuity.models.managers import StoreManager


class Waiter(models.Model):
    """A hold in the queue for an identity. The lowest ticket is first."""

    id = models.BigAutoField(primary_key=True)
    identity = ExactTextField()
    holder = ExactTextField()
    # One more than the queue's last. Its uniqueness gives the order, with no lock and no clock.
    ticket = models.PositiveBigIntegerField()
    # store/waiting/expiry.py says when the row expires.
    renewed_at = InstantField()
    # When the row had expired and somebody else took the lease. A renewal clears this.
    skipped_at = InstantField(null=True)
    # Only on Galera: a JSON object of when each node first saw the row since its last renewal.
    observed = models.TextField(null=True)  # noqa: DJ001

    objects: ClassVar[models.Manager["Waiter"]] = StoreManager()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["identity", "ticket"], name="continuity_one_ticket"),
            models.UniqueConstraint(fields=["identity", "holder"], name="continuity_one_place"),
        ]

    def __str__(self) -> str:
        return self.holder


class Watcher(models.Model):
    """A process that wants to be notified of an identity's saves. Only on PostgreSQL."""

    id = models.BigAutoField(primary_key=True)
    identity = ExactTextField()
    process = ExactTextField()
    expires_at = InstantField()

    objects: ClassVar[models.Manager["Watcher"]] = StoreManager()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["identity", "process"], name="continuity_one_watcher")
        ]

    def __str__(self) -> str:
        return self.identity
