# Which tests run on which database and versions. A lane has one server to itself.

# Results that can differ by driver.
BY_DRIVER=(tests/{behaviour,store,storage,races,interrupts,workers} tests/holds/test_fork.py)
# Results that can differ by database.
BY_DATABASE=(
    tests/{behaviour,store,storage,races,interrupts,workers,holds,commands,admin}
    tests/api/test_{access,database_errors,lists}.py
    tests/contrib/test_langgraph_*.py
)
# Results that can differ by the version of Python or Django, on any database.
BY_VERSION=(
    tests/{admin,api,commands,holds,hosts} tests/test_*.py
    tests/client/test_connections.py tests/contrib/test_langgraph_storage.py
)
# The rules are checked over HTTP once, in the full run.
RULES_IN_PROCESS=(-k 'only_on or not (behaviour and (gunicorn or uvicorn))')

# run_tests VENV URL [PYTEST_ARGUMENT...]
run_tests() {
    step "${2:-SQLite} with $1: ${*:3}"
    DATABASE_URL=$2 "$1/bin/python" -m pytest -q "${@:3}"
}

# other_database URL - for one that is not PostgreSQL.
other_database() {
    if [ -n "$WHOLE_MATRIX" ]; then
        run_tests .venv "$1"
    else
        run_tests .venv "$1" "${BY_DATABASE[@]}" "${RULES_IN_PROCESS[@]}"
        # Tests elsewhere that name their databases, and so may not be in the full run.
        run_tests .venv "$1" -m only_on "${BY_DATABASE[@]/#/--ignore=}"
    fi
}

postgresql_lane() {
    run_tests .venv "$POSTGRESQL_URL"
    TEST_DRIVER=psycopg2 run_tests .venv "$POSTGRESQL_URL" \
        tests/interrupts tests/api/test_{access,database_errors}.py
    step "The lowest versions"
    DATABASE_URL=$POSTGRESQL_URL .ci/lowest.sh .venv/bin/python
    if [ -n "$WHOLE_MATRIX" ]; then
        run_tests .venv-newest "$POSTGRESQL_URL" "${BY_DRIVER[@]}" "${RULES_IN_PROCESS[@]}"
    else
        run_tests .venv-newest "$POSTGRESQL_URL" tests/store tests/hosts/test_prepared_statements.py
    fi
    sqlite_runs
}

mariadb_lane() {
    other_database "$MARIADB_URL"
    run_tests .venv-newest "$MARIADB_URL" "${BY_DRIVER[@]}" "${RULES_IN_PROCESS[@]}"
    sqlite_runs
}

# These need no server, so each goes to the lane that is free first.
sqlite_runs() {
    if claim default; then
        other_database ""
    fi
    if claim newest; then
        if [ -n "$WHOLE_MATRIX" ]; then
            run_tests .venv-newest ""
        else
            run_tests .venv-newest "" "${BY_VERSION[@]}"
        fi
    fi
}

claim() {
    mkdir "$SERVER_DIR/claimed-$1" 2>/dev/null
}
