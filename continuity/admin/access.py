from django.contrib import admin
from django.contrib.auth import get_user_model
from django.utils.translation import gettext_lazy as _

from continuity.admin.base import KeySearchAdmin
from continuity.models import AccessGrant


@admin.register(AccessGrant)
class AccessGrantAdmin(KeySearchAdmin):
    list_display = ("user", "covers", "level")
    list_filter = ("level",)
    raw_id_fields = ("user",)
    search_fields = ("prefix", f"user__{get_user_model().USERNAME_FIELD}")

    @admin.display(description=_("prefix"), ordering="prefix")
    def covers(self, grant: AccessGrant) -> str:
        return grant.prefix or str(_("(every identity)"))
