"""One part of the campaign, as the first process of its sandbox."""

import os
import sys
import traceback
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

from tests.faults.arguments import BROKEN, parse
from tests.faults.servers import sandbox
from tests.faults.servers.databases import DATABASES, SQLite


def run(part, scratch, records, size):
    sandbox.furnish()
    sandbox.Disk(scratch := scratch / "memory")
    database = DATABASES.get(part, SQLite)(scratch, records)
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.faults.servers.settings", DATABASE_URL=database.start())
    django.setup()
    # The workers' short timeouts are not for the process that sets up and reads back.
    settings.CONTINUITY = {}
    call_command("migrate", verbosity=0)

    from tests.faults.campaign import run_campaign
    from tests.faults.traffic.broken import catch_broken_stores

    if part == BROKEN:
        print(f"Broken stores, seed {size.seed}")
        return catch_broken_stores(records, size.seed)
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
    # The kernel ends every other process in the sandbox, even a frozen one.
    os._exit(bool(problems))


if __name__ == "__main__":
    main()
