"""The runnable host's settings, on the database in DATABASE_URL or on SQLite."""

import os
import tempfile

from project.settings import *  # noqa: F403
from project.settings import DATABASES

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that processes share it, and Django's default options, which most hosts have.
    name = os.path.join(tempfile.gettempdir(), f"continuity-test-{os.getpid()}.sqlite3")
    DATABASES["default"].update(OPTIONS={}, TEST={"NAME": name})

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Keeps WhiteNoise from indexing every static file for each test client.
WHITENOISE_AUTOREFRESH = True
