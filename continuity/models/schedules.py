from django.db import models
from django.utils.translation import gettext_lazy as _

from continuity.fields import ExactTextField, InstantField
from continuity.models.base import StoreModel
from continuity.models.messages import ID_LENGTH
from continuity.types import Schedule


class CronSchedule(StoreModel):
    """A tick is sent in the transaction that moves `next_at` on, and so exactly once."""

    # digest(identity, name).
    id = ExactTextField(primary_key=True, max_length=ID_LENGTH)
    identity = ExactTextField()
    name = ExactTextField()
    cron = ExactTextField()
    tz = ExactTextField()
    next_at = InstantField()
    # When workers look at the row. Later than `next_at` if the tick had to be put off.
    fire_at = InstantField()
    # How far testing.advance() has moved this schedule's calendar ahead of the clock.
    advanced_ms = models.BigIntegerField(db_default=0)

    class Meta(StoreModel.Meta):
        indexes = [
            models.Index(fields=["identity", "name"], name="continuity_schedule_list"),
            models.Index(fields=["fire_at"], name="continuity_schedule_due"),
        ]
        verbose_name = _("schedule")
        verbose_name_plural = _("schedules")

    def __str__(self) -> str:
        return f"{self.identity}/{self.name}"

    def as_schedule(self) -> Schedule:
        return Schedule(self.identity, self.name, self.cron, self.tz, self.next_at)
