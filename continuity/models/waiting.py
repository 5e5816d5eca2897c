from django.db import models

from continuity.fields import ExactTextField, InstantField
from continuity.models.base import StoreModel


class Waiter(StoreModel):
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

    class Meta(StoreModel.Meta):
        constraints = [
            models.UniqueConstraint(fields=["identity", "ticket"], name="continuity_one_ticket"),
            models.UniqueConstraint(fields=["identity", "holder"], name="continuity_one_place"),
        ]


class Watcher(StoreModel):
    """A process that wants to be notified of an identity's saves. Only on PostgreSQL."""

    id = models.BigAutoField(primary_key=True)
    identity = ExactTextField()
    process = ExactTextField()
    expires_at = InstantField()

    class Meta(StoreModel.Meta):
        constraints = [
            models.UniqueConstraint(fields=["identity", "process"], name="continuity_one_watcher")
        ]
