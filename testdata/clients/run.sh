#!/bin/sh
# Checks with the real clients that what holm writes connects. They phone home,
# so they run only in a network namespace with nothing but loopback.
set -eu

if [ $# -ne 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
	echo "usage: run.sh HOLM, where HOLM is the binary that make builds" >&2
	exit 2
fi
isolated="unshare --user --map-root-user --net"
if [ "$(uname -sm)" != "Linux x86_64" ] || ! $isolated ip link set lo up; then
	echo "the clients are not run: that needs x86-64 Linux, unshare, ip, and the right to make a network namespace" >&2
	exit 1
fi
if ! node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)'; then
	echo "the clients need Node.js 22 or later, and npm, on PATH" >&2
	exit 1
fi
here=$(cd "$(dirname "$0")" && pwd)
packages=$(cd "$here/../.." && pwd)/.cache/clients

sh "$here/../packages.sh" "$here" "$packages"

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
mkdir "$home/bin"
cp "$1" "$home/bin/holm"
ln -s "$(node -p process.execPath)" "$(command -v ip)" \
	"$packages/node_modules/@anthropic-ai/claude-code-linux-x64/claude" "$packages/node_modules/opencode-linux-x64/bin/opencode" \
	"$packages/node_modules/.bin/gemini" "$packages/node_modules/.bin/codex" "$home/bin/"
cd "$home"
$isolated env -i HOME="$home" PATH="$home/bin:/usr/bin:/bin" STEERHOLM_CONFIG_DIR="$home/state" NO_COLOR=1 \
	CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 DISABLE_AUTOUPDATER=1 \
	OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 \
	GEMINI_TELEMETRY_ENABLED=false GEMINI_CLI_TRUST_WORKSPACE=true \
	sh "$here/isolated.sh" </dev/null
