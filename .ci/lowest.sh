#!/usr/bin/env bash
# lowest.sh PYTHON [NEWER_PYTHON] - a short pass on the oldest versions that setup.cfg allows, in
# DATABASE_URL. With a Python of 3.12 or later, also on Django 6.0.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
[[ ${DATABASE_URL:-} = postgres* ]] || { echo "Set DATABASE_URL to a PostgreSQL database." >&2; exit 1; }

# What is installed here hides the environment's own versions, also from the tests' servers.
overlays=$(mktemp -d)
trap 'rm -rf "$overlays"' EXIT

# overlay NAME PIP_ARGUMENT...
overlay() {
    "$python" -m pip install --quiet --only-binary :all: --no-warn-conflicts --target "$overlays/$1" "${@:2}"
    export PYTHONPATH=$overlays/$1
    "$python" -c 'import django, psycopg, rest_framework as drf
print("Django", django.__version__, "DRF", drf.__version__, "psycopg", psycopg.__version__)'
}

orm_tests() {
    "$python" -m pytest -q -m 'by_orm and not http' $(.ci/marked.sh by_orm)
}

"$python" .ci/lowest.py >"$overlays/requirements.txt"
overlay lowest -r "$overlays/requirements.txt"
"$python" -m pytest -q -n 2 --dist worksteal -m on_lowest -k 'not uvicorn' $(.ci/marked.sh on_lowest)

# Django's bulk insert on PostgreSQL changed within 5.2. This is the last with the older kind.
overlay patched 'Django==5.2.9'
orm_tests

# No other run has Django 6.0, whose private query classes the store also uses.
if [ -n "${2:-}" ]; then
    python=$2
    overlay between 'Django>=6.0,<6.1'
    orm_tests
fi
