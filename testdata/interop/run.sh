#!/bin/sh
# Runs holm between the official TypeScript client and the official servers.
# A scenario is a *.test.mjs in this folder. Without a name, all of them run.
set -eu

if [ $# -eq 0 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
	echo "usage: run.sh HOLM [SCENARIO.test.mjs...], where HOLM is the binary that make builds" >&2
	exit 2
fi
if ! node -e 'process.exit(parseInt(process.versions.node) >= 20 ? 0 : 1)'; then
	echo "the interop tests need Node.js 20 or later, and npm, on PATH" >&2
	exit 1
fi
here=$(cd "$(dirname "$0")" && pwd)
HOLM=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
HOLM_PACKAGES=$(cd "$here/../.." && pwd)/.cache/interop
export HOLM HOLM_PACKAGES
shift

sh "$here/../packages.sh" "$here" "$HOLM_PACKAGES"

[ $# -gt 0 ] || set -- "$here"/*.test.mjs
exec node --test --test-reporter=spec --test-timeout=300000 "$@"
