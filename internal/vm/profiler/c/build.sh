#!/bin/sh
# usage: build.sh FOLDER
# Builds the plug-in for amd64 and arm64 machines into FOLDER. Beside the builds it
# writes the hash of their sources, and the versions of the tools that made them.
set -eu
out=$(realpath "$1")
cd "$(dirname "$0")"
: > "$out/tools.txt"
for pair in amd64:x86_64 arm64:aarch64; do
	prefix=${pair#*:}-linux-gnu
	"$prefix-gcc" -O2 -Wall -Werror -shared -fPIC -nostdlib -fno-builtin -fno-stack-protector -fno-ident -s \
		-Wl,--build-id=none,-z,noseparate-code,-z,norelro -o "$out/${pair%:*}.so" plugin.c
	chmod -x "$out/${pair%:*}.so"
	{ "$prefix-gcc" --version | head -n 1; "$prefix-ld" --version | head -n 1; } >> "$out/tools.txt"
done
cat build.sh plugin.c | sha256sum | cut -d ' ' -f 1 > "$out/sources.sum"
