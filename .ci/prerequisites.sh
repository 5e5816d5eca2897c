# Finds or installs the programs that .ci/run needs. What cannot be had fails the run.

PATH=$PATH:/usr/sbin

fail() {
    echo "$*" >&2
    exit 1
}

apt_install() {
    command -v apt-get >/dev/null || fail "Install $* and run this again."
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# require PROGRAM DEBIAN_PACKAGE
require() {
    command -v "$1" >/dev/null || apt_install "$2"
}

# Debian keeps these programs off the PATH.
require_postgresql_server() {
    command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
        apt_install postgresql
}

# Prints the path of that version of Python: from PATH, from pyenv, or from conda-forge.
find_python() {
    local own=$PWD/.venv-python$1 candidate
    for candidate in "python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python "$own/bin/python"; do
        "$candidate" -c 'import sys; print(sys.executable)' 2>/dev/null && return
    done
    command -v micromamba >/dev/null || fail "Install Python $1 and run this again."
    micromamba create --yes --quiet --prefix "$own" --channel conda-forge "python=$1" >&2
    echo "$own/bin/python"
}

# Puts that version of Node or a later one on the PATH: the system's, or else conda-forge's.
require_node() {
    local own=$PWD/.venv-node
    PATH=$own/bin:$PATH
    node -e "process.exit(+(parseInt(process.versions.node) < $1))" 2>/dev/null && return
    command -v micromamba >/dev/null || fail "Install Node $1 and run this again."
    micromamba create --yes --quiet --prefix "$own" --channel conda-forge "nodejs=$1" >&2
    hash -r
}
