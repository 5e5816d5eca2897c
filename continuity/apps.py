from django.apps import AppConfig
from django.core.checks import Tags, register
from django.db.backends.signals import connection_created
from django.utils.translation import gettext_lazy as _

from continuity.checks.durability import check_durability, check_topology
from continuity.checks.settings import check_keys, check_packet_size, check_settings
from continuity.checks.versions import check_versions
from continuity.db.durable_commits import prepare_connection
from continuity.db.routing import route_grants_with_users
from continuity.db.test_cases import note_connection


class ContinuityConfig(AppConfig):
    name = "continuity"
    verbose_name = _("Continuity")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        register(check_settings, "continuity")
        register(check_versions, "continuity")
        register(check_packet_size, "continuity", Tags.database)
        register(check_keys, "continuity", Tags.database)
        register(check_topology, "continuity", Tags.database)
        register(check_durability, "continuity", deploy=True)
        route_grants_with_users()
        connection_created.connect(note_connection)
        connection_created.connect(prepare_connection)
