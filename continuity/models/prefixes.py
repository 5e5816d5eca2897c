"""What holds back the turns under a prefix."""

from django.db import models

from continuity.fields import ExactTextField, InstantField
from continuity.models.base import StoreModel


class PausedPrefix(StoreModel):
    """No turn begins under the prefix before `until`, or without `until` before it is resumed."""

    prefix = ExactTextField(primary_key=True)
    until = InstantField(null=True)


class LimitLock(StoreModel):
    """Claims under a handler's limits lock and write its row, so they count turns one at a time."""

    prefix = ExactTextField(primary_key=True)
    claims = models.PositiveBigIntegerField(db_default=0)
