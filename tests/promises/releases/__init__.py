"""What each release offered and stored. `freeze` adds its directory, which never changes after.

public.json         the lists of its docs/reference.md
migrations.json     the digests of its migrations
<database>.sql      a database that it made and filled
<database>.json     what it read back from that database
export.sqlite3      its export of the SQLite database, since 0.2.0
"""

import json
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

DIRECTORY = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in DIRECTORY.glob("*/public.json"))
ENCRYPTED = {
    "ENCRYPTION_KEYS": ["Zm9yIHRoZSBmaXh0dXJlcyBvbmx5LCBubyBzZWNyZXQ="],
    # So that the frozen messages never expire.
    "MESSAGE_RETENTION": timedelta(days=30_000),
}


def frozen(release, name):
    return json.loads((DIRECTORY / release / f"{name}.json").read_text(encoding="utf-8"))


def migration_digests(root):
    # As text, so that a checkout's line endings do not count.
    return {
        path.relative_to(root).as_posix(): sha256(path.read_text("utf-8").encode()).hexdigest()
        for path in sorted(root.glob("continuity/**/migrations/[0-9]*.py"))
    }
