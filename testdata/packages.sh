#!/bin/sh
# packages.sh FROM TO installs the npm packages that FROM/package.json pins into TO, unless they are there.
set -eu

# The last copy marks an install that finished, with these versions.
if ! cmp -s "$1/package.json" "$2/installed.json"; then
	mkdir -p "$2"
	cp "$1/package.json" "$2/"
	(cd "$2" && npm install --ignore-scripts --no-audit --no-fund --no-package-lock)
	cp "$1/package.json" "$2/installed.json"
fi
