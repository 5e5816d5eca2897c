from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from continuity.errors import InvalidRequest
from continuity.fields import ExactTextField
from continuity.protocol import validation


class AccessGrant(models.Model):
    """Lets a user call the API for the identities that start with a prefix."""

    class Level(models.TextChoices):
        MONITOR = "monitor", _("monitor")
        SEND = "send", _("send")
        READ = "read", _("read")
        WRITE = "write", _("write")
        OPERATE = "operate", _("operate")

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        on_delete=models.CASCADE,
        related_name="continuity_grants",
        verbose_name=_("user"),
    )
    prefix = ExactTextField(
        _("prefix"),
        blank=True,
        help_text=_("Compared exactly. An empty prefix covers every identity."),
    )
    level = models.CharField(
        _("level"),
        max_length=16,
        choices=Level.choices,
        help_text=_(
            "Monitor allows only stats, and send only the user's own messages. Read includes "
            "monitor, and write includes read and send. Operate also allows revoking and erasing."
        ),
    )
    store = ExactTextField(
        _("store"),
        blank=True,
        default="",
        help_text=_("Where tenants share their users: the database alias of the tenant's store."),
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user", "prefix", "store"], name="continuity_grant_per_store"
            )
        ]
        verbose_name = _("access grant")
        verbose_name_plural = _("access grants")

    def __str__(self) -> str:
        return f"{self.user}: {self.level} on {self.prefix!r}"

    def clean(self) -> None:
        if self.store and self.store not in settings.DATABASES:
            raise ValidationError({"store": _("There is no such alias in DATABASES.")})
        try:
            validation.prefix(self.prefix)
        except InvalidRequest as error:
            raise ValidationError({"prefix": error.detail}) from None
