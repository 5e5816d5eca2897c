from typing import ClassVar

from django.db import models

from continuity.fields import ExactTextField
from continuity.models.managers import StoreManager


class ObservedLease(models.Model):
    """When another node's lease ends by this node's clock. Used only on Galera."""

    # A digest of the identity and this node.
    id = ExactTextField(primary_key=True, max_length=32)
    # Which grant or renewal was seen.
    term = ExactTextField(max_length=64)
    # In milliseconds since 1970.
    ends_at = models.BigIntegerField()

    objects: ClassVar[models.Manager["ObservedLease"]] = StoreManager()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.term
