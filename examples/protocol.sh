#!/usr/bin/env bash
# What hold() does, in curl: acquire, find or create the record, load, save, renew, release.
#
#   CONTINUITY_URL=http://127.0.0.1:8000/api/continuity/ CONTINUITY_TOKEN=... examples/protocol.sh
set -euo pipefail
identity=example:curl

# The token goes through a file descriptor, to stay out of the process list.
api() {
    curl -sS -H @<(echo "Authorization: Token $CONTINUITY_TOKEN") "${CONTINUITY_URL%/}/v1/$1" "${@:2}"
}
send() { api "$2" -X "$1" --fail-with-body -H 'Content-Type: application/json' -d "$3"; }
field() { sed -nE "s/.*\"$1\":\"?([^\",}]*).*/\1/p"; }

# The holder's name must be this run's alone: a holder may take over from itself.
lease=$(send POST leases/acquire/ "{\"identities\": [\"$identity\"], \"holder\": \"curl-$$-$RANDOM\"}")
[ "$(field status <<<"$lease")" = acquired ] || { echo "Somebody else has it: $lease" >&2; exit 1; }
token=$(field fencing_token <<<"$lease")
grants="{\"grants\": [{\"identity\": \"$identity\", \"fencing_token\": $token}]}"
echo "acquired with token $token"

record=$(send POST resolve/ "{\"identities\": [\"$identity\"]}")
if [ "$(field state <<<"$record")" = uninitialized ]; then
    record=$(send PUT "records/$identity/" "{\"agent_runtime_id\": \"curl\", \"session_id\": \"curl-$RANDOM$RANDOM\",
        \"generation\": 0, \"checkpoint_version\": 0, \"fencing_token\": $token}")
fi
session=$(field session_id <<<"$record")
version=$(field checkpoint_version <<<"$record")
if [ "$version" -gt 0 ]; then
    state=$(api "snapshots/$session/" --fail-with-body)
    echo "resumed: $state"
fi

save() {
    local at="identity=$identity&generation=$(field generation <<<"$record")&checkpoint_version=$1"
    api "snapshots/$session/?$at&fencing_token=$2" -X PUT --data-binary "turn $1" "${@:3}"
}
saved=$(save $((version + 1)) "$token" --fail-with-body)
echo "saved version $(field checkpoint_version <<<"$saved")"
echo "an earlier token gets: $(save $((version + 2)) $((token - 1)) | field code)"

echo "the lease is $(send POST leases/renew/ "$grants" | field status)"
send POST leases/release/ "$grants"
