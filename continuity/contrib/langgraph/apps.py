from django.apps import AppConfig, apps
from django.db import router

LABEL = "continuity_langgraph"


class BesideTheStore:
    """A router that creates our tables in the databases that have the store's."""

    def allow_migrate(self, db: str, app_label: str, **hints: object) -> bool | None:
        if app_label != LABEL:
            return None
        return router.allow_migrate_model(db, apps.get_model("continuity", "Fence"))


class LangGraphConfig(AppConfig):
    name = "continuity.contrib.langgraph"
    label = LABEL
    verbose_name = "Continuity for LangGraph"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from continuity.contrib.langgraph.tables import checking, handlers, pruning, rows  # noqa: F401
        from continuity.store import adapters

        app = adapters.AdapterApp(rows.TABLES, checking.problems, pruning.surplus)
        adapters.register(LABEL, app)
        if router.routers and not any(isinstance(each, BesideTheStore) for each in router.routers):
            router.routers.insert(0, BesideTheStore())
