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

"$python" .ci/lowest.py >"$overlays/requirements.txt"
overlay lowest -r "$overlays/requirements.txt"
"$python" -m pytest -q -n 3 --dist worksteal -k 'not uvicorn' \
    tests/protocol/test_{events,history,leases,lists,records,snapshots}.py \
    tests/api/test_{access,database_errors,lists,routes,schema}.py \
    tests/admin/test_{agent_page,lists}.py \
    tests/client/test_connections.py \
    tests/management/test_{export,prune,reencrypt,verify}.py \
    tests/contrib/test_langgraph_storage.py \
    tests/contrib/test_pydantic_ai_approvals.py \
    tests/inbox/test_steps.py \
    tests/hosts/test_prepared_statements.py \
    tests/promises/test_fixtures.py \
    tests/store/storage/test_encryption.py

# Django's bulk insert on PostgreSQL changed within 5.2. This is the last with the older kind.
overlay patched 'Django==5.2.9'
"$python" -m pytest -q -k in-process tests/protocol/test_{leases,lists}.py

# No other run has Django 6.0, whose private query classes the store also uses.
if [ -n "${2:-}" ]; then
    python=$2
    overlay between 'Django>=6.0,<6.1'
    "$python" -m pytest -q tests/db/test_compiled.py tests/store/test_queries.py
fi
