"""The runnable host's settings, on the database in DATABASE_URL or on SQLite."""

import json
import os
import shutil
import sys
import tempfile

if os.environ.get("TEST_DRIVER") == "psycopg2":
    # Django takes psycopg 2 only if it cannot import psycopg 3.
    sys.modules["psycopg"] = None

from project.settings import *  # noqa: F403
from project.settings import DATABASES

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that processes share it, and Django's default options, which most hosts have.
    # In memory if there is room, because every commit waits for the disk several times.
    has_room = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**32
    directory = "/dev/shm" if has_room else tempfile.gettempdir()
    name = os.path.join(directory, f"continuity-test-{os.getpid()}.sqlite3")
    DATABASES["default"].update(OPTIONS={}, TEST={"NAME": name})

if "pymysql" in sys.modules:
    # It would load the system's certificates for every connection.
    DATABASES["default"].setdefault("OPTIONS", {})["ssl_disabled"] = True

# How the tests configure the servers that they start.
DATABASES["default"]["CONN_MAX_AGE"] = int(os.environ.get("TEST_CONN_MAX_AGE", "0"))
CONTINUITY = json.loads(os.environ.get("TEST_CONTINUITY", "{}"))

ROOT_URLCONF = os.environ.get("TEST_URLCONF", "project.urls")
# The same in every process, so that a server accepts a test's login.
SECRET_KEY = "only for the tests"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Keeps WhiteNoise from indexing every static file for each test client.
WHITENOISE_AUTOREFRESH = True
