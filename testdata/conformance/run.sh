#!/bin/sh
# Runs the official conformance suite through holm, with the Go SDK's
# everything-server behind it, for each pair of eras. It fails unless the
# results are those in expected.txt.
set -eu

if [ $# -ne 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
	echo "usage: run.sh HOLM, where HOLM is the binary that make builds" >&2
	exit 2
fi
if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)'; then
	echo "the conformance suite needs Node.js 22 or later, and npm, on PATH" >&2
	exit 1
fi
binary=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../.."
cache=$PWD/.cache/conformance

sh "$here/../packages.sh" "$here" "$cache"
go build -o "$cache/" ./testdata/cmd/keyproxy github.com/modelcontextprotocol/go-sdk/conformance/everything-server

sh "$here/auth.sh" "$binary"

results=$cache/results
rm -rf "$results"
mkdir "$results"
scratch=$(mktemp -d)
started=
trap 'kill $started 2>/dev/null || :; wait; rm -rf "$scratch"' EXIT
trap 'exit 1' HUP INT TERM
export HOME="$scratch" STEERHOLM_CONFIG_DIR="$scratch/state"

# holm runs a command, and shows its hints only if it fails.
holm() {
	"$binary" "$@" 2>"$scratch/stderr" || { cat "$scratch/stderr" >&2 && false; }
}

# await PATTERN FILE prints the pattern's match, once it is in the file.
await() {
	tries=300
	until grep -so "$1" "$2"; do
		[ $((tries -= 1)) -gt 0 ] || { echo "gave up waiting for '$1' in $2" >&2 && exit 1; }
		sleep 0.1
	done
}

# pair AGENT_ERA SERVER_ERA SUITE_FLAG... prints how many scenarios passed, and
# those that failed. Each pair has a server and an agent of its own.
pair() {
	name=$1-$2 title="$1 agent, $2 server" era=$2
	shift 2
	holm add server "$name" --command "'$cache/everything-server'" --protocol "$era" >/dev/null
	key=$(holm add agent "$name" --json | grep -o 'steer_sk_[A-Za-z0-9]\{43\}')
	holm grant "$name" "$name" --tool '*' --resource '**' --prompt '*' --input sampling --input elicitation >/dev/null
	await "server $name: running" "$results/holm.log" >/dev/null

	HOLM_KEY=$key "$cache/keyproxy" "$endpoint" >"$scratch/$name" &
	started="$started $!"
	url=$(await 'http://.*/mcp' "$scratch/$name")
	"$cache/node_modules/.bin/conformance" server --url "$url" --output-dir "$results/$name" "$@" >"$results/$name.log" 2>&1 || :

	summary=$(sed -n '/=== SUMMARY ===/,/^Total/p' "$results/$name.log")
	echo "$title: $(echo "$summary" | grep -c '^✓') of $(echo "$summary" | grep -c -e '^✓' -e '^✗')"
	echo "$summary" | sed -n 's/^✗ \([^:]*\):.*/  \1/p' | LC_ALL=C sort
}

"$binary" serve --port 0 2>"$results/holm.log" &
started=$!
endpoint=$(await 'http://.*/mcp' "$results/holm.log")
{
	pair legacy legacy --requirements 2025-11-25
	pair modern modern --suite all --spec-version 2026-07-28
	pair legacy modern --requirements 2025-11-25
	pair modern legacy --suite all --spec-version 2026-07-28
} >"$results/found.txt"

cat "$results/found.txt"
if ! grep -v -e '^#' -e '^$' "$here/expected.txt" | diff -u - "$results/found.txt"; then
	echo "the results differ from testdata/conformance/expected.txt; the suite's reports are in $results" >&2
	exit 1
fi
echo "The results are as expected; the scenarios named above are meant to fail."
