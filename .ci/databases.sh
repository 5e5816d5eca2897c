# Sets POSTGRESQL_URL and MARIADB_URL: to what the caller gave, or to a running server that lets
# its administrator in without a password, or to a server that lasts as long as this script.
# OWN_SERVERS=1 ignores the running servers.

# The test processes share the server, and together they can need more than its default of 100.
POSTGRESQL_CONNECTIONS=400

SERVER_PIDS=()
SERVER_DIR=$(mktemp -d)
chmod 755 "$SERVER_DIR"

stop_servers() {
    for pid in "${SERVER_PIDS[@]}"; do
        kill "$pid" 2>/dev/null && wait "$pid" || true
    done
    rm -rf "$SERVER_DIR"
}
trap stop_servers EXIT

# MariaDB does not run as root.
UNPRIVILEGED=()
if [ "$(id -u)" = 0 ]; then
    UNPRIVILEGED=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    chown nobody "$SERVER_DIR"
fi

free_port() {
    python3 -c 'from devtools.processes import free_port; print(free_port())'
}

# start_server NAME PORT COMMAND...
start_server() {
    local name=$1 port=$2
    shift 2
    echo "Starting $name on port $port."
    "$@" >"$SERVER_DIR/$name.log" 2>&1 &
    SERVER_PIDS+=($!)
    for _ in $(seq 120); do
        "${name}_answers" "$port" && return
        sleep 0.5
    done
    cat "$SERVER_DIR/$name.log" >&2
    fail "$name did not start."
}

# A server that allows too few connections does not count.
postgresql_answers() {
    local allowed
    allowed=$(psql --no-password -XAt -h 127.0.0.1 -p "$1" -U postgres -c 'SHOW max_connections' 2>/dev/null) &&
        [ "$allowed" -ge $POSTGRESQL_CONNECTIONS ]
}

mariadb_answers() {
    mariadb --no-defaults -h 127.0.0.1 -P "$1" -u root -e 'SELECT 1' >/dev/null 2>&1
}

use_postgresql() {
    [ -z "${POSTGRESQL_URL:-}" ] || return 0
    local port=5432
    require psql postgresql-client
    if [ -n "${OWN_SERVERS:-}" ] || ! postgresql_answers $port; then
        require_postgresql_server
        port=$(free_port)
        # Autovacuum could change a query's plan while a test counts the rows that it reads.
        start_server postgresql "$port" python3 -m devtools.postgresql "$port" \
            max_connections=$POSTGRESQL_CONNECTIONS autovacuum=off
    fi
    POSTGRESQL_URL=postgresql://postgres@127.0.0.1:$port/continuity
}

use_mariadb() {
    [ -z "${MARIADB_URL:-}" ] || return 0
    local port=3306 data=$SERVER_DIR/mariadb
    require mariadb mariadb-client
    if [ -n "${OWN_SERVERS:-}" ] || ! mariadb_answers $port; then
        require mariadbd mariadb-server
        port=$(free_port)
        (cd "$SERVER_DIR" && "${UNPRIVILEGED[@]}" mariadb-install-db --no-defaults --datadir="$data" \
            --auth-root-authentication-method=normal) >/dev/null
        start_server mariadb "$port" "${UNPRIVILEGED[@]}" mariadbd --no-defaults --datadir="$data" \
            --bind-address=127.0.0.1 --port="$port" --socket="$data/socket"
    fi
    MARIADB_URL=mysql://root@127.0.0.1:$port/continuity
}
