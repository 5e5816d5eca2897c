"""What holds back the turns under a prefix."""

from datetime import datetime

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from continuity.fields import ExactTextField, InstantField
from continuity.models.base import StoreModel


class PausedPrefix(StoreModel):
    """No turn begins under the prefix before `until`, or without `until` before it is resumed."""

    prefix = ExactTextField(primary_key=True)
    until = InstantField(null=True)

    class Meta(StoreModel.Meta):
        verbose_name = _("pause")
        verbose_name_plural = _("pauses")

    def __str__(self) -> str:
        return self.prefix


def paused_at(now: datetime) -> Q:
    return Q(until=None) | Q(until__gt=now)


class LimitLock(StoreModel):
    """Claims under a handler's limits lock and write its row, so they count turns one at a time."""

    prefix = ExactTextField(primary_key=True)
    claims = models.PositiveBigIntegerField(db_default=0)
