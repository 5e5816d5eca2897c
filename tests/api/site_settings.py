"""A project with logins, compression and ATOMIC_REQUESTS, and no middleware that is sync only."""

from tests.settings import *  # noqa: F403
from tests.settings import DATABASES, MIDDLEWARE, REST_FRAMEWORK

MIDDLEWARE = [
    "django.middleware.gzip.GZipMiddleware",
    "django.middleware.http.ConditionalGetMiddleware",
    *(each for each in MIDDLEWARE if each.startswith("django.")),
]
DATABASES["default"]["ATOMIC_REQUESTS"] = True
REST_FRAMEWORK["DEFAULT_AUTHENTICATION_CLASSES"].insert(
    0, "rest_framework.authentication.SessionAuthentication"
)
