#!/usr/bin/env bash
# A tour of modcast, with a server and a cache of its own that it removes afterwards.
set -euo pipefail

examples=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
unset "${!MODCAST_@}"
export MODCAST_CACHE_DIR=$work/cache MODCAST_STATE_DIR=$work/state
export MODCAST_TOKEN_FILE=$work/data/admin.token
export XDG_CONFIG_HOME=$work/config

start_server() {
  rm -f "$work/server.log"
  modcast-server --data "$work/data" --listen "$1" 2>"$work/server.log" &
  server=$!
  until MODCAST_SERVER=$(grep -s -o -m 1 '127\.0\.0\.1:[0-9]*' "$work/server.log"); do
    kill -0 $server || { cat "$work/server.log" && exit 1; }
    sleep 0.05
  done
  export MODCAST_SERVER
}
clean_up() {
  kill "${till:-}" "${service:-}" 2>/dev/null || true
  modcast agent stop 2>/dev/null
  if kill $server 2>/dev/null; then wait $server; fi
  rm -rf "$work"
}
trap clean_up EXIT
start_server 127.0.0.1:0

step() { printf '\n# %s\n' "$*"; }
show() {
  echo "\$ $*"
  eval "$*"
}

mkdir "$work/src"
cp -r "$examples/pricing" "$work/src"
cd "$work"
readonly PROGRAM="python3 -c 'import pricing; print(pricing.receipt(100))'"

step "Publish a package, and import it in a Python that has nothing installed."
show "modcast publish src/pricing -m 'First version'"
show "modcast run --trace -- $PROGRAM"

step "Change it. Only the change travels, and the next process has it."
sed -i 's/TAX_RATE = 0.20/TAX_RATE = 0.25/' src/pricing/__init__.py
show "modcast publish src/pricing -m 'Raise the tax'"
show "modcast run -- $PROGRAM"
show "modcast diff main@1 main --patch"

step "Undo that."
show "modcast rollback main -m 'Not until April'"
show "modcast run -- $PROGRAM"
show "modcast log main"

step "Run a service that follows the channel, and keep it busy."
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
readonly SERVICE="modcast run --on-update handover --patch pricing -- python3 -m pricing.service $port"
echo "\$ $SERVICE &"
exec {said}< <(exec $SERVICE 2>&1)
service=$!
exec {asked}< <(exec python3 "$examples/till.py" "$port")
till=$!
next_answer() { read -r -t 60 -u "$asked" line && echo "$line"; }
# Shows what the service says, up to a line that has $1.
await() { while IFS= read -r -t 60 -u "$said" line && echo "$line"; do [[ $line != *$1* ]] || break; done; }
next_answer

step "Publish a new rate. A new process takes over the socket."
sed -i 's/TAX_RATE = 0.25/TAX_RATE = 0.10/' src/pricing/__init__.py
show "modcast publish src/pricing -m 'Lower the tax'"
await "handed over"
next_answer

step "Publish a release that cannot start. The old process goes on, and the fleet shows why."
sed -i 's/TAX_RATE = 0.10/TAX_RATE = LOW/' src/pricing/__init__.py
show "modcast publish src/pricing -m 'Name the rate'"
await "did not come up"
until modcast fleet 2>&1 | grep -q "did not come up"; do sleep 0.1; done
show "modcast fleet"

step "Mend it, and fix a function. --patch lets that go live in the same process."
sed -i 's/TAX_RATE = LOW/TAX_RATE = 0.10/; s/gross=net/gross=(net - 10)/' src/pricing/__init__.py
show "modcast publish src/pricing -m 'Take 10 off'"
await "swapped to"
next_answer

step "Through all that:"
kill "$till" && next_answer
kill "$service"
unset till service
show "modcast run -- $PROGRAM"

step "Stop the server. Programs still start, and say that they may be stale."
kill $server && wait $server
show "modcast run -- $PROGRAM"

step "Start it again, and ask who ran what: from the cache and offline too."
start_server "$MODCAST_SERVER"
show "modcast agent stop"
show "modcast audit --module pricing"
show "modcast audit verify"
