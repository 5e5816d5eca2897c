import argparse
import random

from tests.faults.servers.clusters import Galera, Patroni
from tests.faults.servers.databases import MariaDB, PostgreSQL, SQLite

DATABASES = {each.__name__.lower(): each for each in (SQLite, PostgreSQL, MariaDB, Patroni, Galera)}
BROKEN = "broken"
PARTS = [BROKEN, *DATABASES]


def parse(arguments=None):
    parser = argparse.ArgumentParser(prog="make faults ARGS=", description="The fault campaign.")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="odd: encrypted")
    parser.add_argument("--operations", type=int, default=100_000, help="at least, per database")
    parser.add_argument("--faults", type=int, default=300, help="at least, per database")
    parser.add_argument("--jobs", type=int, default=1, help="how many parts run at once")
    return parser.parse_args(arguments)
