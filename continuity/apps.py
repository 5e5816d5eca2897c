from django.apps import AppConfig
from django.core.checks import register
from django.utils.translation import gettext_lazy as _

from continuity.checks import check_settings
from continuity.routing import route_grants_with_users


class ContinuityConfig(AppConfig):
    name = "continuity"
    verbose_name = _("Continuity")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        register(check_settings, "continuity")
        route_grants_with_users()
