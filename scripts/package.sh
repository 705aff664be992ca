#!/bin/sh
# usage: package.sh ARCH VERSION FOLDER
# Writes one architecture's archive and .deb to FOLDER. "make dist" calls it.
set -eu
arch=$1 version=$2 dist=$3
name=kvmbench-$version-linux-$arch
debian=$(echo "$arch" | sed s/ppc64le/ppc64el/)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

mkdir -p "$dist" "$work/deb/DEBIAN"
make -s -o cross -o share install ARCH="$arch" DESTDIR= PREFIX="$work/$name"
tar -C "$work" --owner=0 --group=0 -cf - "$name" | gzip -n > "$dist/$name.tar.gz"

mv "$work/$name" "$work/deb/usr"
gzip -9n "$work"/deb/usr/share/man/man1/*
cat > "$work/deb/DEBIAN/control" <<CONTROL
Package: kvmbench
Version: $version
Architecture: $debian
Maintainer: The kvmbench project
Section: admin
Priority: optional
Installed-Size: $(du -sk "$work/deb/usr" | cut -f1)
Suggests: qemu-system
Description: measure KVM exits and hypercalls, and gate them against baselines
 kvmbench boots guests under QEMU and KVM, traces their exits, and tells
 whether a new kernel, QEMU or setting made virtualization slower.
CONTROL
dpkg-deb --root-owner-group -Zgzip --build "$work/deb" "$dist/kvmbench_${version}_$debian.deb" > /dev/null
