#!/usr/bin/env bash
# Runs a command with DATABASE_URL set to a MySQL server that lasts as long as the command.
# The server is the one under MYSQL_PREFIX, or else conda-forge's, which micromamba installs.
set -euo pipefail
cd "$(dirname "$0")/.."

source .ci/prerequisites.sh
source .ci/databases.sh

prefix=${MYSQL_PREFIX:-$PWD/.venv-mysql}
if [ -z "${MYSQL_PREFIX:-}" ] && [ ! -x "$prefix/bin/mysqld" ]; then
    command -v micromamba >/dev/null || fail "Install micromamba, or set MYSQL_PREFIX."
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge mysql-server mysql-client
fi
PATH=$prefix/bin:$prefix/sbin:$PATH

mysql_answers() {
    mysql --no-defaults -h 127.0.0.1 -P "$1" -u root -e 'SELECT 1' >/dev/null 2>&1
}

# The server runs as this user, because another may not be able to read the checkout.
port=$(free_port)
server=(mysqld --no-defaults --user="$(id -un)" --datadir="$SERVER_DIR/mysql")
mysqld --version
"${server[@]}" --initialize-insecure --log-error-verbosity=1
start_server mysql "$port" "${server[@]}" --bind-address=127.0.0.1 --port="$port" \
    --socket="$SERVER_DIR/socket" --mysqlx=OFF
DATABASE_URL=mysql://root@127.0.0.1:$port/continuity "$@"
