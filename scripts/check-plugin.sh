#!/bin/sh
# Builds the emulator's plug-in again, and fails if the committed builds differ.
# Another compiler makes other bytes, so with one it checks only that the plug-in
# builds, and that the committed builds were made from today's source.
set -eu
committed=internal/vm/profiler/c
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sh "$committed/build.sh" "$work"
files="sources.sum amd64.so arm64.so"
if ! cmp -s "$committed/tools.txt" "$work/tools.txt"; then
	echo "The plug-in's committed builds came from another compiler, so their bytes are not compared."
	files=sources.sum
fi
for file in $files; do
	cmp "$committed/$file" "$work/$file" || { echo 'The plug-in is stale; run "make plugin".' >&2; exit 1; }
done
