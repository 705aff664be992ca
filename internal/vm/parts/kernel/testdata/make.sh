#!/bin/sh
# Writes the sample packages into the current folder, one for each compression.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat > "$work/spec" <<'SPEC'
Name: sample
Version: 1
Release: 1
Summary: a sample
License: none
BuildArch: noarch
%description
%install
mkdir -p %{buildroot}/lib
cd %{buildroot}/lib
echo contents > first
ln first hard
ln -s first soft
%files
/lib
SPEC
for kind in zstd xz gz; do
	rpmbuild --quiet -bb -D "_topdir $work" -D "_buildhost sample" -D "_binary_payload w6.${kind%d}dio" "$work/spec"
	mv "$work"/RPMS/noarch/*.rpm $kind.rpm
done
