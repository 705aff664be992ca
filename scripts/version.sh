#!/bin/sh
# Prints this tree's version in a form that Debian accepts: from its last tag,
# or else from its count of commits.
if tag=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
	echo "${tag#v}" | tr - +
elif commit=$(git rev-parse --short HEAD 2>/dev/null); then
	echo "0.0.$(git rev-list --count HEAD)+g$commit"
else
	echo 0.0.0
fi
