"""Host projects, as what they change in the smallest one."""

APPS = ["django.contrib.auth", "django.contrib.contenttypes", "rest_framework", "continuity"]


class ReplicaRouter:
    def db_for_read(self, model, **hints):
        return "replica" if model._meta.app_label == "continuity" else "other"

    def db_for_write(self, model, **hints):
        return "other"


class ByAppRouter:
    def db_for_write(self, model, **hints):
        return "other" if model._meta.app_label == "continuity" else "default"

    db_for_read = db_for_write

    def allow_migrate(self, db, app_label, **hints):
        return db == ("other" if app_label == "continuity" else "default")


OPINIONATED_DRF = {
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.AllowAny"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.BrowsableAPIRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.FormParser"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "DEFAULT_VERSIONING_CLASS": "rest_framework.versioning.NamespaceVersioning",
    "ALLOWED_VERSIONS": ["v9"],
    "EXCEPTION_HANDLER": "builtins.print",
    "DATETIME_FORMAT": "%d.%m.%Y",
    "UNAUTHENTICATED_USER": None,
    "PAGE_SIZE": 1,
}
MEDDLING_MIDDLEWARE = [
    "django.middleware.cache.UpdateCacheMiddleware",
    "django.middleware.gzip.GZipMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.middleware.cache.FetchFromCacheMiddleware",
]

# name: (the store's alias, the users' alias, settings)
VARIANTS = {
    "smallest": ("default", "default", {}),
    "opinionated DRF": ("default", "default", {"REST_FRAMEWORK": OPINIONATED_DRF}),
    "gzip and caching": ("default", "default", {"MIDDLEWARE": MEDDLING_MIDDLEWARE}),
    "no time zones": ("default", "default", {"USE_TZ": False, "TIME_ZONE": "Asia/Tokyo"}),
    "custom user": (
        "default",
        "default",
        {"INSTALLED_APPS": [*APPS, "tests.hosts.accounts"], "AUTH_USER_MODEL": "accounts.Account"},
    ),
    "own database": ("other", "default", {"CONTINUITY": {"DATABASE": "other"}}),
    "replica": ("other", "other", {"DATABASE_ROUTERS": [ReplicaRouter()]}),
    "routed by app": ("other", "default", {"DATABASE_ROUTERS": [ByAppRouter()]}),
}
