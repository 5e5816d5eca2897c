#!/usr/bin/env bash
# marked.sh MARKER... - prints the test files that use one of these markers. A lane that collects
# only these files does not import every framework in each of its processes.
set -euo pipefail
IFS='|'
grep -rlE "\b($*)\b" tests --include 'test_*.py' | sort
