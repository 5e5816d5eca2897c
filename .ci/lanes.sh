# Which tests run again after `make test`, because their result can differ on another database,
# driver or version.

BY_DRIVER=(
    tests/db tests/interrupts tests/holding/test_fork.py tests/api/test_database_errors.py
    tests/waiting/test_waking.py
)
BY_DATABASE=(
    tests/{checks,db,interrupts,promises,protocol,races,store,waiting,workers}
    tests/admin/test_{actions,agent_page,inbox,lists,overview}.py
    tests/api/test_{access,database_errors,lists,monitor_and_send,tokens}.py
    tests/contrib/test_{in_a_transaction,mobkit_undo,prune_companions}.py
    tests/contrib/test_langgraph_{holds,copy_from,pruning,storage,upkeep}.py
    tests/holding/test_{database_faults,entering,fork,waiters}.py
    tests/inbox/test_{campaign,messages,random_attempts,replacing,scale,steps,taking,turns,upkeep,worker}.py
    tests/management/test_{backup,export,export_{beside_workers,encrypted},import_margin}.py
    tests/management/test_{prune,prune_idle,raise_floor,reencrypt,verify}.py
    tests/monitoring/test_{activity,stats}.py
)
# By the version of Python or Django.
BY_VERSION=(
    tests/{checks,db,hosts} tests/store/test_queries.py
    tests/admin/test_{actions,agent_page,content}.py
    tests/api/test_{access,bad_input,routes,schema,tokens}.py
    tests/client/test_connections.py tests/contrib/test_langgraph_storage.py
    tests/holding/test_{fork,sharing,thread_limit}.py
    tests/interrupts/test_without_with.py tests/monitoring/test_log_text.py
    tests/inbox/test_{steps,worker}.py
    tests/management/test_{export,prune}.py tests/protocol/test_{async,hold,leases,snapshots}.py
)
# HTTP is the same on every database, so `make test` has covered it.
IN_PROCESS=(-k 'only_on or not (gunicorn or uvicorn or [client)')

# run_tests VENV URL [PYTEST_ARGUMENT...]
run_tests() {
    step "${2:-SQLite} with $1${TEST_DRIVER:+ and $TEST_DRIVER}"
    DATABASE_URL=$2 "$1/bin/python" -m pytest -q -n "${WORKERS:-5}" --dist worksteal "${@:3}"
}

# by_database URL
by_database() {
    run_tests .venv "$1" "${BY_DATABASE[@]}" "${IN_PROCESS[@]}"
}

# Tests elsewhere that name their databases, and so may not have run on PostgreSQL.
# only_on VENDOR URL
only_on() {
    local files
    mapfile -t files < <(grep -rlE "only_on\(.*\"$1\"" tests --include 'test_*.py' |
        grep -vFf <(printf '%s\n' "${BY_DATABASE[@]}"))
    run_tests .venv "$2" -m only_on "${files[@]}"
}

on_mariadb() {
    by_database "$MARIADB_URL"
    only_on mysql "$MARIADB_URL"
    run_tests .venv-newest "$MARIADB_URL" "${BY_DRIVER[@]}" "${IN_PROCESS[@]}"
}

on_postgresql() {
    run_tests .venv-newest "$POSTGRESQL_URL" "${BY_VERSION[@]}" "${IN_PROCESS[@]}"
    TEST_DRIVER=psycopg2 run_tests .venv "$POSTGRESQL_URL" "${BY_DRIVER[@]}" "${IN_PROCESS[@]}"
    lowest_versions
}

lowest_versions() {
    step "The lowest versions"
    DATABASE_URL=$POSTGRESQL_URL .ci/lowest.sh .venv/bin/python .venv-newest/bin/python
}

# Two at a time, so that no processor idles while a run starts or waits for its last test.
what_can_differ() {
    local WORKERS=3
    side_by_side "on_mariadb; only_on sqlite ''" "by_database ''; on_postgresql"
}

whole_matrix() {
    step "Failovers under Patroni"
    .ci/patroni.sh make test-clusters ARGS='-q tests/clusters/test_patroni.py'
    for url in "$MARIADB_URL" ""; do
        run_tests .venv "$url"
    done
    for url in "$POSTGRESQL_URL" "$MARIADB_URL" ""; do
        run_tests .venv-newest "$url"
    done
    TEST_DRIVER=psycopg2 run_tests .venv "$POSTGRESQL_URL" "${BY_DRIVER[@]}" tests/api/test_access.py
    lowest_versions
}
