from typing import ClassVar

from django.db import models

from continuity.fields import ExactTextField, InstantField
from continuity.models.managers import StoreManager


class Waiter(models.Model):
    """A hold in line for an identity. The lowest ticket is first."""

    id = models.BigAutoField(primary_key=True)
    identity = ExactTextField()
    holder = ExactTextField()
    # One more than the last in line. Its uniqueness gives the order, with no lock and no clock.
    ticket = models.PositiveBigIntegerField()
    # Counts its signs of life, and rises once more just before it is passed over.
    beats = models.PositiveBigIntegerField(db_default=0)
    # The fence at which it last answered a roll call.
    answered_at_fence = models.PositiveBigIntegerField(null=True)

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
    """A process that wants to be notified of an identity's saves. Only PostgreSQL has any."""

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
