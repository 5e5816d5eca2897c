"""Which database each table is in."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import router
from django.db.models import Model

from continuity.conf import config


def store_alias() -> str:
    """Reads use this too, because a replica may be behind an acknowledged write."""
    return config().database or router.db_for_write(apps.get_model("continuity", "Fence"))


def may_hold_the_store(alias: str) -> bool:
    """With a router, that can be true of several databases."""
    chosen = config().database
    return alias == chosen if chosen else router.allow_migrate(alias, "continuity")


def grants_alias() -> str:
    return router.db_for_write(get_user_model())


def is_home_of_grants(store: str) -> bool:
    """Whether grants that name no store apply to this store.

    They do not if a router chose the store for a tenant, while the tenants share their users.
    """
    if config().database or (grants := grants_alias()) == store:
        return True
    # A router finds its tenant in a thread-local or a context variable, so ask with both unset.
    with ThreadPoolExecutor(1) as outside:
        usual = outside.submit(Context().run, lambda: (store_alias(), grants_alias())).result()
    return store == usual[0] or grants != usual[1]


class GrantRouter:
    """Keeps grants beside the users they refer to, wherever the host sends the rest of the app."""

    def db_for_write(self, model: type[Model], **hints: object) -> str | None:
        return grants_alias() if model._meta.label_lower == "continuity.accessgrant" else None

    db_for_read = db_for_write

    def allow_migrate(
        self, db: str, app_label: str, model_name: str | None = None, **hints: object
    ) -> bool | None:
        if (app_label, model_name) == ("continuity", "accessgrant"):
            return router.allow_migrate_model(db, get_user_model())
        return None


def route_grants_with_users() -> None:
    # Without routers, users and grants are both in the default database already.
    if router.routers and not isinstance(router.routers[0], GrantRouter):
        router.routers.insert(0, GrantRouter())
