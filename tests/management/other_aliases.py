"""Settings in which the test database is `other`, beside the aliases in TEST_ALIASES."""

import json
import os

from tests.settings import *  # noqa: F403
from tests.settings import DATABASES

_real = DATABASES["default"]
DATABASES = {"other": _real} | {
    alias: _real | changes for alias, changes in json.loads(os.environ["TEST_ALIASES"]).items()
}
