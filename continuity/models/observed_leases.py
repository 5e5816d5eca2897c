from django.db import models

from continuity.fields import ExactTextField
from continuity.models.base import StoreModel


class ObservedLease(StoreModel):
    """When another node's lease ends by this node's clock. Used only on Galera."""

    # A digest of the identity and this node.
    id = ExactTextField(primary_key=True, max_length=32)
    # Which grant or renewal was seen.
    term = ExactTextField(max_length=64)
    # In milliseconds since 1970.
    ends_at = models.BigIntegerField()
