"""One part of the campaign, inside its sandbox."""

import os
import sys
import tempfile
import traceback
from base64 import urlsafe_b64encode
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

from tests.faults.arguments import BROKEN, DATABASES, parse
from tests.faults.servers import sandbox
from tests.faults.servers.databases import SQLite


def run(part, scratch, records, size):
    sandbox.furnish()
    sandbox.Disk(scratch := scratch / "memory")
    tempfile.tempdir = str(scratch)
    database = DATABASES.get(part, SQLite)(scratch, records)
    url = database.start()
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.faults.servers.settings", DATABASE_URL=url)
    if size.seed % 2:
        os.environ["FAULTS_KEY"] = urlsafe_b64encode(os.urandom(32)).decode()
    django.setup()
    # The workers' short timeouts are not for the process that sets up and reads back.
    settings.CONTINUITY = {k: v for k, v in settings.CONTINUITY.items() if "TIMEOUT" not in k}
    call_command("migrate", verbosity=0)

    from tests.faults.campaign import run_campaign
    from tests.faults.traffic.broken import catch_broken_stores

    if part == BROKEN:
        print(f"Broken stores, seed {size.seed}")
        return catch_broken_stores(database, records, size.seed)
    print(f"{database.version()}, seed {size.seed}")
    return run_campaign(database, scratch, records, size)


def main():
    scratch, records, part, *options = sys.argv[1:]
    try:
        problems = run(part, Path(scratch), Path(records), parse(options))
    except Exception:
        problems = [traceback.format_exc()]
    Path(records, "problems.txt").write_text("".join(f"{each}\n" for each in problems))
    print(*problems[:10], f"  {len(problems):>7,}  violations", sep="\n", flush=True)
    os._exit(bool(problems))


if __name__ == "__main__":
    main()
