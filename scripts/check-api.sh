#!/bin/sh
# usage: check-api.sh [--record]
# Fails if the exported API differs from the one in api/. --record stores
# additions, and still refuses a change that would break a program.
set -eu
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS CGO_ENABLED=0
module=$(go list -m)
status=0

# apidiff exits 0 whatever it finds, so its output decides.
for snapshot in api/*.export; do
	[ -e "$snapshot" ] || continue
	package=$module/$(basename "$snapshot" .export | tr + /)
	broken=$(apidiff -incompatible "$snapshot" "$package")
	if [ -n "$broken" ]; then
		printf '%s no longer keeps its promise:\n%s\n' "$package" "$broken" >&2
		exit 1
	fi
done

for package in $(go list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -Ev "/internal/|^$module/ci"); do
	snapshot=api/$(echo "${package#"$module"/}" | tr / +).export
	added="a new package"
	[ ! -e "$snapshot" ] || added=$(apidiff "$snapshot" "$package")
	if [ -n "$added" ] && [ "${1-}" = --record ]; then
		apidiff -w "$snapshot" "$package"
	elif [ -n "$added" ]; then
		printf '%s exports more than api/ records:\n%s\nIt would be promised for good. If you mean it, run %s --record\n' "$package" "$added" "$0" >&2
		status=1
	fi
done
exit $status
