# The lanes that run after `make test-all`. Each repeats the tests whose result can differ on another
# database, driver or version, which say so with a marker. setup.cfg describes the markers.

# run_tests VENV URL [PYTEST_ARGUMENT...]
run_tests() {
    step "${2:-SQLite} with $1${TEST_DRIVER:+ and $TEST_DRIVER}"
    DATABASE_URL=$2 "$1/bin/python" -m pytest -q -n "${WORKERS:-5}" --dist worksteal "${@:3}"
}

# lane VENV URL MARKER... - HTTP is the same on every database, so `make test-all` has covered it.
lane() {
    local markers
    markers=$(printf ' or %s' "${@:3}")
    run_tests "$1" "$2" -m "(${markers# or }) and (only_on or not http)" $(.ci/marked.sh "${@:3}")
}

on_mariadb() {
    lane .venv "$MARIADB_URL" by_database only_on
    lane .venv-newest "$MARIADB_URL" by_driver
}

on_sqlite() {
    lane .venv "" by_database only_on
    # An export of SQLite calls Python's sqlite3 module itself.
    run_tests .venv-newest "" tests/management/test_export.py
}

on_postgresql() {
    lane .venv-newest "$POSTGRESQL_URL" by_version
    TEST_DRIVER=psycopg2 lane .venv "$POSTGRESQL_URL" by_driver
    lowest_versions
}

lowest_versions() {
    step "The lowest versions"
    DATABASE_URL=$POSTGRESQL_URL .ci/lowest.sh .venv/bin/python .venv-newest/bin/python
}

# The databases run side by side, so that no processor idles while a lane starts or ends. Each lane
# has few processes, because every process takes seconds to import its tests and make its database.
what_can_differ() {
    local WORKERS=2
    side_by_side on_mariadb on_sqlite on_postgresql
}

whole_matrix() {
    step "Failovers under Patroni"
    .ci/patroni.sh make test-clusters ARGS='-q -m patroni'
    for url in "$MARIADB_URL" ""; do
        run_tests .venv "$url"
    done
    for url in "$POSTGRESQL_URL" "$MARIADB_URL" ""; do
        run_tests .venv-newest "$url"
    done
    TEST_DRIVER=psycopg2 run_tests .venv "$POSTGRESQL_URL" -m by_driver $(.ci/marked.sh by_driver)
    lowest_versions
}
