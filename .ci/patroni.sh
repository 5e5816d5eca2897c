#!/usr/bin/env bash
# Runs a command with Patroni 4 on the PATH. Debian 12's can lose writes: see docs/scaling.md.
set -euo pipefail
cd "$(dirname "$0")/.."

source .ci/prerequisites.sh

# Patroni may run as nobody, who can read neither the checkout nor a Python in a home directory.
/usr/bin/python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
chmod 755 "$prefix"
/usr/bin/python3 -m venv "$prefix/venv"
"$prefix/venv/bin/pip" install --quiet --use-pep517 'patroni[etcd3,psycopg3]>=4.1,<5'
ln -s venv/bin/patroni "$prefix/patroni"
"$prefix/patroni" --version
PATH=$prefix:$PATH "$@"
